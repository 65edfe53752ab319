//! Getting in: under each loader, however it is loaded, beside other drivers and layers.

use crate::support::tools::{self, compile};
use crate::support::{Lab, Loader, TRACE, clscope, mock, program};

#[test]
fn each_call_is_recorded_once_under_each_loader() {
    let mut seen = Vec::new();
    for loader in Loader::ALL {
        let lab = Lab::new().loader(&need!(loader.path()));
        let run = lab.record_unnoticed(&[program("launches"), "100"]);
        run.assert_dispatches(100);
        let injection = &run.rows("processes")[0]["loaders"][0]["entrance"];
        assert_eq!(injection, if loader == Loader::Nvidia { "injector" } else { "layer" });
        // Below a loader, the one call that it answers itself cannot be seen.
        seen.push(run.total("calls") + u64::from(loader == Loader::Nvidia));
        if loader == Loader::Nvidia {
            run.assert_problem("layerless-loader", &["clGetPlatformIDs"]);
            assert!(!run.output.stderr.contains("layerless-loader"));
        }
    }
    assert_eq!(seen, [111; 3]);
}

#[test]
fn a_loader_can_be_opened_by_any_name_and_again_after_closing() {
    let opener = compile("programs/dlopen.c", "dlopen", &["-ldl"]).unwrap();
    let lab = Lab::new().loader(&need!(Loader::Khronos.path()));
    let by_path = Loader::ALL.map(Loader::path).into_iter().collect::<Result<Vec<_>, _>>();
    for name in need!(by_path).iter().map(String::as_str).chain(["libOpenCL.so", "libOpenCL.so.1"]) {
        lab.record_unnoticed(&[opener, name, name]).assert_dispatches(6);
    }
}

#[test]
fn three_loaders_in_one_process_record_nothing_twice() {
    let opener = compile("programs/dlopen.c", "dlopen", &["-ldl"]).unwrap();
    let (a, b, c) = (need!(Loader::OclIcd.path()), need!(Loader::Khronos.path()), need!(Loader::Nvidia.path()));
    let lab = Lab::new().loader(&b);
    lab.record_unnoticed(&[opener, &a, &c, &b, &a]).assert_dispatches(12);
    lab.record_unnoticed(&[opener, &c, &b, &a, &c]).assert_dispatches(12);
}

#[test]
fn a_wheels_loader_and_opencvs_work_side_by_side() {
    let lab = Lab::new().set("OPENCV_OPENCL_DEVICE", ":CPU:");
    lab.record_unnoticed(&[&need!(tools::wheel_python()), &tools::in_repository("tests/programs/two_loaders.py")])
        .assert_dispatches(7);
}

#[test]
fn the_platforms_and_their_order_are_unchanged() {
    let (clinfo, oclgrind) =
        (need!(tools::on_path("clinfo")), need!(tools::file("/usr/lib/oclgrind/liboclgrind-rt-icd.so")));
    for loader in Loader::ALL {
        let lab = Lab::new().loader(&need!(loader.path())).drivers(&[&tools::driver(), &oclgrind, mock("driver", &[])]);
        assert!(lab.record_unnoticed(&[&clinfo, "--list"]).output.stdout.contains("Platform #2"));
        let run = lab.record_unnoticed(&[program("extensions"), "every_platform"]);
        assert_eq!(run.count("clGetPlatformInfo"), 3, "{loader:?}: the loader's own calls are not the program's");
    }
}

#[test]
fn extension_functions_reach_their_own_driver() {
    for loader in Loader::ALL {
        let lab = Lab::new().loader(&need!(loader.path())).drivers(&[&tools::driver(), mock("driver", &[])]);
        let run = lab.record_unnoticed(&[program("extensions"), "every_platform"]);
        assert!(run.output.stdout.contains("MOCK: -4242 42 0"), "{loader:?}: {:?}", run.output);
        assert_eq!(run.count("clCreateProgramWithILKHR"), 2);
        run.assert_problem("unknown-function", &["clAnswerMOCK"]);
    }
}

#[test]
fn a_users_layer_stays_in_effect_in_children_and_sees_no_difference() {
    for loader in [Loader::OclIcd, Loader::Khronos] {
        let lab =
            Lab::new().loader(&need!(loader.path())).set("OPENCL_LAYERS", mock("layer", &[])).set("FAULT", "count");
        let lab = lab.set("CHILD", program("launches"));
        let run = lab.record_unnoticed(&[program("process"), "children_keep_lists"]);
        run.assert_dispatches(2);
        assert_eq!(run.output.stdout, "layer: launch 1\nlayer: launch 2, with an event\n2\n");
    }
}

#[test]
fn a_users_list_of_drivers_stays_in_effect_in_children() {
    for loader in [Loader::Khronos, Loader::Nvidia] {
        let lab = Lab::new().loader(&need!(loader.path())).drivers(&[]).set("OCL_ICD_FILENAMES", &tools::driver());
        let lab = lab.set("CHILD", program("launches"));
        let run = lab.record_unnoticed(&[program("process"), "children_keep_lists"]);
        run.assert_dispatches(2);
        assert_eq!(run.count("clGetPlatformInfo"), 0);
    }
}

#[test]
fn a_short_table_with_gaps_is_respected() {
    let lab = Lab::new();
    let run = lab.record(&[compile("mocks/short_table.c", "short_table", &["-ldl"]).unwrap()]);
    assert_eq!((&*run.output.stdout, run.total("calls")), ("10 entries, first (nil), queue passed on\n", 2));
}

#[test]
fn inside_another_clscope_each_call_is_recorded_once() {
    let lab = Lab::new();
    let outer =
        lab.clscope(&["record", "-o", "outer", "--", clscope(), "record", "-o", TRACE, "--", program("launches"), "5"]);
    assert!(outer.stderr.contains("ran clscope itself") && outer.stderr.contains(TRACE), "{outer:?}");
    lab.recorded(outer).assert_dispatches(5);
}

#[test]
fn with_no_cache_folder_the_agent_is_served_from_memory() {
    let lab = Lab::new().set("POCL_CACHE_DIR", &tools::work_folder("cache/pocl/kcache"));
    let lab = lab.set("XDG_CACHE_HOME", "/proc/none").set("CHILD", program("launches"));
    lab.record(&[program("process"), "children_keep_lists"]).assert_dispatches(2);
}

#[test]
fn plain_recording_leaves_the_drivers_cache_as_it_would_be() {
    let cached = |command: &[&str]| {
        let lab = Lab::new().set("POCL_CACHE_DIR", "kernels");
        assert_eq!(lab.run(&[command, &[program("launches"), "1"]].concat()).status, 0);
        let mut files: Vec<_> =
            lab.run(&["find", "kernels", "-name", "*.so"]).stdout.lines().map(str::to_owned).collect();
        files.sort();
        files
    };
    let alone = cached(&[]);
    assert_eq!((alone.len(), &cached(&[clscope(), "record", "--"])), (1, &alone));
}

#[test]
fn drivers_that_only_the_loader_knows_where_to_find_are_recorded() {
    let lab = Lab::new().loader(&need!(Loader::OclIcd.path())).drivers(&[mock("driver", &[])]);
    lab.write("own/a.icd", tools::driver());
    let lab = lab.set("OCL_ICD_VENDORS", "").set("OPENCL_VENDOR_PATH", "own");
    lab.record_unnoticed(&[program("launches"), "3"]).assert_dispatches(3);
}
