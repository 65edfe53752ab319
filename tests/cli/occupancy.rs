//! The calculators, against what AMD's profiler wrote and what clang reports.

use std::fmt::Write;
use std::fs;

use clscope_analysis::occupancy::amdgpu::{Processor, SIMDS};
use clscope_analysis::occupancy::gcn::ComputeUnit;
use clscope_analysis::occupancy::{Calculator, Resources, resources_from_code_object};
use serde_json::json;

use crate::faulty_drivers::record_with;
use crate::support::{Lab, TRACE, assert_contains, program, tools};

/// The last five columns of an `.occupancy` row.
fn amds_columns(unit: ComputeUnit, group_size: u64, [vector, scalar, local]: [u64; 3]) -> [f64; 5] {
    let resources = Resources {
        vector_registers: Some(vector),
        scalar_registers: Some(scalar),
        local_bytes: Some(local),
        ..Resources::default()
    };
    let room = unit.room(group_size, &resources);
    let waves = |limit: Option<u64>| limit.map_or(0, |waves| room.in_whole_groups(waves)) as f64;
    let by_groups = Some(room.by_groups);
    [
        waves(room.by_vector_registers),
        waves(room.by_scalar_registers),
        waves(room.by_local_memory.or(by_groups)),
        waves(by_groups),
        100.0 * room.occupancy(),
    ]
}

#[test]
fn older_amd_gpus_get_the_figures_that_amds_profiler_gave() {
    assert_eq!(amds_columns(ComputeUnit::of(6, 32768).unwrap(), 64, [11, 28, 1544]), [40.0, 40.0, 21.0, 40.0, 52.5]);
    assert_eq!(amds_columns(ComputeUnit::vliw(32, 248, 32768), 256, [4, 0, 0]), [32.0, 0.0, 32.0, 32.0, 100.0]);
}

#[test]
fn every_row_of_amds_own_files_is_reproduced() {
    let Some(folder) = std::env::var_os("CLSCOPE_TEST_AMD_FILES") else {
        skip!("CLSCOPE_TEST_AMD_FILES names no folder")
    };
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut rows = 0;
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "occupancy")) {
        for row in
            fs::read_to_string(file).unwrap().lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit()))
        {
            let cells: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect();
            let cell = |column: usize| cells[column] as u64;
            let unit = match cell(7) {
                0 => ComputeUnit::vliw(cell(4), cell(6), cell(8)),
                scalars => ComputeUnit::of(if scalars > 512 { 8 } else { 6 }, cell(8)).unwrap(),
            };
            assert_eq!(amds_columns(unit, cell(13), [9, 10, 11].map(cell)), cells[19..24], "{row}");
            rows += 1;
        }
    }
    assert!(rows > 0);
}

/// The source of kernels that are each made to use some registers and local memory, and their group sizes. Clang 19
/// overlooks the granules of local memory, so the sizes that matter are whole KiB.
fn demanding_kernels() -> (String, Vec<u64>) {
    let (mut source, mut sizes) = (String::new(), Vec::new());
    for size in [32, 64, 192, 256, 1024] {
        for (vector, scalar, floats) in
            [(3, 9, 1), (24, 78, 256), (40, 90, 1), (63, 20, 2560), (9, 9, 12_032), (97, 9, 1), (200, 97, 768)]
        {
            if size < 1024 || vector < 64 {
                writeln!(
                    source,
                    "__kernel __attribute__((reqd_work_group_size({size}, 1, 1))) void k{}(__global float *data, int at) {{
                        volatile __local float stage[{floats}];
                        stage[at] = data[0];
                        __asm volatile(\"\" ::: \"v{vector}\", \"s{scalar}\");
                    }}",
                    sizes.len()
                )
                .unwrap();
                sizes.push(size);
            }
        }
    }
    (source, sizes)
}

#[test]
fn todays_amd_gpus_get_the_occupancy_that_clang_reports() {
    let (lab, clang) = (Lab::new(), need!(tools::on_path("clang-19")));
    let (source, sizes) = demanding_kernels();
    let source = lab.write("kernels.cl", source);
    let narrow =
        ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1102", "gfx1200"];
    let targets = narrow
        .map(|name| (name, "-O2"))
        .into_iter()
        .chain(["gfx1030", "gfx1100"].map(|name| (name, "-mwavefrontsize64")));
    for (name, option) in targets {
        let compile = |stage, output| {
            let processor = format!("-mcpu={name}");
            let done = lab.run(&[
                &clang,
                "--target=amdgcn-amd-amdhsa",
                &processor,
                "-nogpulib",
                "-O2",
                option,
                stage,
                "-o",
                output,
                &source,
            ]);
            assert_eq!(done.status, 0, "{}", done.stderr);
            fs::read(lab.path(output)).unwrap()
        };
        let (assembly, elf) = (String::from_utf8(compile("-S", "kernels.s")).unwrap(), compile("-c", "kernels.o"));
        let reported = assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse().ok());

        // Clang gives the waves on the fullest SIMD, and does not round what registers allow down to whole groups.
        let computed = sizes.iter().enumerate().map(|(index, &size)| {
            let resources = resources_from_code_object(&elf, &format!("k{index}")).unwrap();
            let room = Processor::named(name).unwrap().room(size, &resources);
            let limits = [room.by_vector_registers, room.by_scalar_registers, room.by_local_memory];
            limits.into_iter().flatten().fold(room.by_groups, u64::min).div_ceil(SIMDS)
        });
        assert_eq!(computed.collect::<Vec<_>>(), reported.collect::<Vec<u64>>(), "{name} {option}");
        assert_eq!(
            [resources_from_code_object(&elf, "absent"), resources_from_code_object(&elf[..500], "k0")],
            [None; 2]
        );
    }
}

#[test]
fn a_plain_trace_gives_a_ceiling_and_says_what_is_missing() {
    let (lab, command) = (Lab::new(), [program("advice"), "low_occupancy", "faulty"]);
    let kernel = record_with(&lab, "nvidia", &[], &command).report["kernels"][0].take();
    let found =
        ["occupancy", "at_most", "limited_by", "local_bytes", "group_size"].map(|key| kernel["resources"][key].clone());
    assert_eq!(json!(found), json!([null, 7.0 / 64.0, "local-memory", 32_000, 32]));
    assert_contains(
        &lab.clscope(&["report", TRACE]).stdout,
        &["≤ 10.9%", "No OpenCL query gives a kernel's registers"],
    );

    let kernel = lab.record(&command).report["kernels"][0].take();
    assert!(kernel["occupancy"].is_null() && kernel["work_group_info"]["max_group_size"].is_u64());
    assert_contains(kernel["resources"]["reasons"][0].as_str().unwrap(), &["A CPU"]);
}
