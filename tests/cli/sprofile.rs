//! AMD's command line.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

fn sprofile(lab: &Lab, words: &[&str]) -> Output {
    lab.clscope(&[&["sprofile"], words].concat())
}

fn read(lab: &Lab, name: &str) -> String {
    fs::read_to_string(lab.path(name)).unwrap()
}

/// A column of a table, found as a script would.
fn column(text: &str, separator: char, name: &str) -> Vec<String> {
    let mut rows = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| Vec::from_iter(line.split(separator).map(str::trim)));
    let position =
        rows.next().unwrap().iter().position(|&own| own == name).unwrap_or_else(|| panic!("no {name} in {text}"));
    rows.map(|row| row[position].to_owned()).collect()
}

fn report(lab: &Lab, file: &str) -> Value {
    lab.clscope(&["report", file, "--json"]).json()
}

#[test]
fn one_run_gives_a_table_a_trace_and_pages_that_agree() {
    let lab = Lab::new();
    let output = sprofile(&lab, &["-p", "-t", "-T", "-y", "-k", "cl", "-o", "new/run.csv", program("launches"), "5"]);
    assert_eq!(output.status, 0, "{output:?}");
    assert_contains(&output.stdout, &["5\n", &format!("Session output path: {}\n", lab.path("new/run.csv"))]);
    let table = read(&lab, "new/run.csv");
    assert_eq!(column(&table, ',', "Method"), ["add__k1_CPU"; 5]);
    let table_ns: f64 = column(&table, ',', "Time").iter().map(|ms| ms.parse::<f64>().unwrap() * 1e6).sum();
    let trace = report(&lab, "new/run.atp");
    assert!((number(&trace["totals"]["kernel_ns"]) as f64 - table_ns).abs() <= 5.0 * 5.01);
    assert_eq!(
        Vec::from_iter(trace["problems"].as_array().unwrap().iter().map(|problem| &problem["code"])),
        ["imported"]
    );
    assert!(!trace["call_sites"].as_array().unwrap().is_empty());

    let (text, index) = (read(&lab, "new/run.atp"), column(&table, ',', "CallIndex")[0].parse().unwrap());
    assert_contains(
        text.lines().filter(|line| line.contains(" = cl")).nth(index).unwrap(),
        &["clEnqueueNDRangeKernel"],
    );
    assert_contains(&read(&lab, "new/run.CLKernelSummary.html"), &["<td>add</td><td>CPU_Device</td><td>5</td>"]);
    assert_contains(&read(&lab, "new/sp_tmp.add.cl"), &["__kernel void add"]);
}

#[test]
fn under_amds_names_the_program_gets_amds_surroundings() {
    let lab = Lab::new().set("OUTER", "kept");
    lab.write_executable("bin/App", "#!/bin/sh\necho \"$# $2|${PWD##*/}|$OUTER|$A|$B|$C\"\n");
    lab.write("variables", "\u{feff}A=file\r\nC= x=1 \r\n");
    let first_line = |name: &str, options: &[&str]| {
        _ = std::os::unix::fs::symlink(clscope(), lab.path(name));
        let output =
            lab.run(&[&[&*lab.path(name), "-o", "out"], options, &["bin/App", "--device gpu -c 1000"]].concat());
        output.stdout.lines().next().unwrap().to_owned()
    };
    assert_eq!(first_line("sprofile-x64", &[]), "4 gpu|bin|kept|||");
    assert_eq!(first_line("rcprof", &["-w", "vendors"]), "1 |vendors|kept|||");
    assert_eq!(first_line("sprofile", &["-f", "-E", "variables", "-e", "A=1,2,B=3"]), "4 gpu|bin||1,2|3| x=1 ");
}

#[test]
fn a_run_that_yields_nothing_says_why_and_writes_nothing() {
    let lab = Lab::new();
    lab.write("kernels", "other\n");
    for (words, cause) in [
        (&["true"][..], "no-opencl-calls"),
        (&["-t", "true"], "no-opencl-calls"),
        (&["./absent"], "program-not-found"),
        (&[program("platforms")], "no-dispatches"),
        (&["-K", "kernels", program("launches"), "1"], "launched: add"),
        (&["-O", program("launches"), "1"], "No dispatch ran on a GPU"),
    ] {
        let output = sprofile(&lab, &[&["-o", "out/run"], words].concat());
        assert_eq!((output.status, Path::new(&lab.path("out")).exists()), (1, false), "{output:?}");
        assert_contains(&output.stderr, &[cause]);
        assert_contains(&output.stdout, &["Failed to generate profile result"]);
    }
    let output = sprofile(&lab, &["-o", "kernels/run", "echo", "started"]);
    assert_eq!((output.status, &*output.stdout), (2, ""));
}

#[test]
fn options_shape_the_table_or_say_that_they_cannot() {
    let lab = Lab::new();
    lab.write("counters", "VALUBusy\r\n");
    let options =
        ["-o", "out", "-c", "counters", "-s", ";", "-G", "-x", "2", "--xinitthreads", "--__odd__", "-N", "-a,=1+1\nb"];
    let output = sprofile(&lab, &[&options[..], &[program("launches"), "3"]].concat());
    assert_contains(
        &output.stderr,
        &["option-not-honoured", "VALUBusy", "--xinitthreads", "--__odd__", "last 1 dispatch"],
    );
    let table = read(&lab, "out.csv");
    assert_eq!(column(&table, ';', "ExecutionOrder"), ["1", "2"]);
    assert!(!table.contains("Time;") && !table.contains("VALUBusy"));
    assert_contains(&table, &["#DisplayName=-a, =1+1\\nb\n"]);
    assert_eq!(sprofile(&lab, &["-A", "true"]).status, 2);
}

#[test]
fn options_shape_the_trace() {
    let lab = Lab::new();
    let home = lab.path("home");
    let lab = lab.set("HOME", &home);
    lab.write("filter", "clSetKernelArg\nclCreateKernel\n");
    assert_eq!(sprofile(&lab, &["-t", "-F", "filter", program("launches"), "2"]).status, 0);
    assert!(!read(&lab, "home/apitrace.atp").contains("= clCreateKernel"));
    assert_eq!(report(&lab, "home/apitrace.atp")["kernels"][0]["name"], "add");

    assert_contains(
        &sprofile(&lab, &["-t", "-M", "4", "-o", "few", program("launches"), "2"]).stderr,
        &["limit of -M"],
    );
    let few = report(&lab, "few.atp");
    assert_eq!((number(&few["totals"]["calls"]), few["problems"][0]["code"].as_str()), (4, Some("file-cut")));
}

#[test]
fn the_programs_ranges_become_markers() {
    let lab = Lab::new();
    assert_eq!(sprofile(&lab, &["-t", "-o", "run", program("markers"), "frames"]).status, 0);
    fs::rename(lab.path("run.clperfmarker"), lab.path("alone.clperfmarker")).unwrap();
    for file in ["run.atp", "alone.clperfmarker"] {
        let report = report(&lab, file);
        let mut ranges = Vec::from_iter(
            report["ranges"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| (row["name"].as_str().unwrap(), number(&row["count"]))),
        );
        ranges.sort_unstable();
        assert_eq!(ranges, [("frame", 4), ("inner", 4), ("set-up", 1)]);
    }
}

#[test]
fn a_gpu_has_a_row_of_occupancy_for_each_dispatch() {
    let lab = Lab::new().set("FAULT", "amd").set("LAYER", mock("layer", &[])).set("PROGRAM", program("launches"));
    let script = "OPENCL_LAYERS=$LAYER:$OPENCL_LAYERS exec \"$PROGRAM\" 3";
    let output = sprofile(&lab, &["-O", "-o", "run", "sh", "-c", script]);
    let table = read(&lab, "run.occupancy");
    assert_eq!(column(&table, ',', "Size of wavefront"), ["64"; 3]);
    // The driver that plays the GPU has no registers to tell of.
    assert_eq!(column(&table, ',', "Kernel occupancy"), ["NA"; 3]);
    assert_contains(&output.stderr, &["occupancy of some dispatches is unknown"]);
    assert_eq!(report(&lab, "run.occupancy")["totals"]["dispatches"], 3);
}

#[test]
fn a_row_of_occupancy_gets_a_page() {
    let (lab, file) = (Lab::new(), tools::in_repository("crates/codexl/tests/files/run.occupancy"));
    assert_eq!(sprofile(&lab, &["-P", &file, "--occupancyindex", "2", "-o", "row.html"]).status, 0);
    assert_contains(&read(&lab, "row.html"), &["Occupancy of sum on gfx900: 100.0%"]);
    lab.write("given", "KernelName=<k>\nOccupancy=52.5\n");
    assert_eq!(sprofile(&lab, &["-P", "given", "-o", "given.html"]).status, 0);
    assert_contains(&read(&lab, "given.html"), &["Occupancy of &lt;k&gt;: 52.5%"]);
    assert_eq!(sprofile(&lab, &["-P", &file, "--occupancyindex", "3", "-o", "none.html"]).status, 2);
    assert!(!Path::new(&lab.path("none.html")).exists());
}
