use serde_json::Value;

use crate::support::{Lab, Loader, assert_contains, mock, program, tools};

fn codes(checkup: &Value) -> Vec<&str> {
    checkup["problems"].as_array().unwrap().iter().map(|problem| problem["code"].as_str().unwrap()).collect()
}

#[test]
fn a_healthy_machine_passes_under_each_loader() {
    for (loader, kind) in Loader::ALL.into_iter().zip(["layered", "layered", "layerless"]) {
        let output = Lab::new().loader(&need!(loader.path())).clscope(&["doctor", "--json"]);
        let checkup = output.json();
        assert_eq!((output.status, codes(&checkup), checkup["loader"]["kind"].as_str()), (0, vec![], Some(kind)));
        let features = checkup["devices"][0]["features"].as_array().unwrap();
        let working: Vec<_> =
            features.iter().filter(|feature| feature["works"] == true).map(|feature| &feature["name"]).collect();
        assert_eq!(working, ["timeline", "cpu-samples", "counts", "counters"], "{features:?}");
    }
}

/// Whether the savings are right depends on how quiet the machine is, so only their consequence is checked.
#[test]
fn known_answers_are_checked_and_decide_the_status() {
    let output = Lab::new().clscope(&["doctor", "--known-answers", "--json"]);
    let checkup = output.json();
    let [.., executions, savings, binaries] = &checkup["devices"][0]["features"].as_array().unwrap()[..] else {
        panic!()
    };
    assert_eq!(executions["detail"], "two loops ran 3072000 and 1024000 times");
    assert_eq!((&binaries["works"], &savings["name"]), (&true.into(), &"savings".into()), "{binaries}");
    let expected = if savings["works"] == true { (0, vec![]) } else { (1, vec!["wrong-answer"]) };
    assert_eq!((output.status, codes(&checkup)), expected);
}

#[test]
fn a_machine_with_no_driver_fails() {
    let output = Lab::new().drivers(&[]).clscope(&["doctor"]);
    assert_eq!(output.status, 1);
    assert_contains(&output.stdout, &["error[no-platform]", "pocl-opencl-icd"]);
}

#[test]
fn drivers_that_crash_or_hang_are_reported_and_the_rest_still_checked() {
    let lab = Lab::new().drivers(&[
        mock("driver", &["-DCRASH"]),
        mock("driver", &["-DHANG"]),
        "libgone.so",
        &tools::driver(),
    ]);
    let output = lab.clscope(&["doctor", "--timeout", "10"]);
    assert_eq!(output.status, 1);
    assert_contains(
        &output.stdout,
        &["crashed (SIGSEGV)", "hung, with no answer in 10 s", "libgone.so, which fails to load", "yes timeline"],
    );
}

#[test]
fn a_program_is_checked_too() {
    let lab = Lab::new();
    let output = lab.clscope(&["doctor", "--json", "--", program("launches"), "4"]);
    assert_eq!((output.status, &output.json()["program"]["dispatches"], &*output.stderr), (0, &4.into(), "4\n"));
    let output = lab.clscope(&["doctor", "--json", "--", "./gone"]);
    assert_eq!((output.status, codes(&output.json())), (1, vec!["program-not-found"]));
}

#[test]
fn a_bundle_holds_no_source_or_foreign_variable_unless_asked() {
    let lab = Lab::new().set("MY_TOKEN", "hunter2").set("CLSCOPE_LOG", "trace");
    let bundle = |options: &[&str]| {
        let output = lab.clscope(
            &[&["doctor", "--bundle", "new/bug.tar.gz"], options, &["--", program("mistakes"), "syntax_error"]]
                .concat(),
        );
        let names = lab.run(&["tar", "-tzf", "new/bug.tar.gz"]).stdout;
        assert_contains(
            &output.stdout,
            &Vec::from_iter(names.lines().map(|name| name.strip_prefix("clscope-bundle/").unwrap())),
        );
        lab.run(&["tar", "-xzOf", "new/bug.tar.gz"]).stdout
    };
    let secrets = ["hunter2", "TOP SECRET", "undeclared_name", "SECRET_OPTION"];
    let plain = bundle(&[]);
    assert_contains(&plain, &["build-failed", "OCL_ICD_VENDORS", "the program ended"]);
    assert!(secrets.iter().all(|secret| !plain.contains(secret)), "{plain}");
    assert_contains(&bundle(&["--include-source", "--include-environment"]), &secrets);
    assert_eq!(lab.clscope(&["doctor", "--bundle", &lab.write("thesis.txt", "mine")]).status, 2);
}
