//! What the program is given, and how it ends.

use std::os::windows::process::CommandExt;

use windows_sys::Win32::Foundation::{STATUS_ACCESS_VIOLATION, STATUS_CONTROL_C_EXIT};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::support::{Recorded, Running, TRACE, assert_contains, clscope, program};

#[track_caller]
fn assert_whole(run: &Recorded<'_>, status: i32) {
    let found = (run.output.status, &run.report["run"]["exit_code"], run.total("dispatches"), run.total("untimed"));
    assert_eq!(found, (status, &status.into(), 7, 0), "{:?}", run.output);
}

#[test]
fn the_trace_survives_termination_and_an_access_violation() {
    let lab = lab!();
    assert_whole(&lab.record(&[&program("cases.exe"), "terminated"]), 70_000);
    let run = lab.record(&[&program("cases.exe"), "faulting"]);
    assert_whole(&run, STATUS_ACCESS_VIOLATION);
    run.assert_problem("crashed", &["STATUS_ACCESS_VIOLATION (0xC0000005)"]);
}

#[test]
fn ctrl_c_ends_the_program_and_not_the_summary() {
    let lab = lab!();
    // In a console of its own, since the program sends it to all that share one.
    let mut recorder = lab.recorder(&[], &[&program("cases.exe"), "interrupted"]);
    let run = lab.record_by(recorder.creation_flags(CREATE_NO_WINDOW));
    assert_whole(&run, STATUS_CONTROL_C_EXIT);
    run.assert_problem("interrupted", &["Ctrl-C"]);
}

#[test]
fn arguments_arrive_intact() {
    let lab = lab!();
    let words = ["two words", r#"say "hi""#, r"C:\a b\", r"\\", "", "é漢", "%PATH% & ^|", "--quiet", "*"];
    let run = lab.record(&[&[&*program("cases.exe"), "echo"], &words[..]].concat());
    run.assert_dispatches(1);
    assert_eq!(Vec::from_iter(run.output.stdout.lines().take(words.len())), words.map(|word| format!("[{word}]")));

    // Some programs split the line themselves.
    let typed = r#"/D:"a b"   "plain""#;
    let run = lab.record_by(lab.recorder(&[], &[&program("cases.exe"), "echo"]).raw_arg(typed));
    assert_contains(&run.output.stdout, &[&format!("[ echo {typed}]")]);
}

#[test]
fn a_visual_studio_project_starts_its_program() {
    let lab = lab!();
    lab.write(r"all.sln", r#"Project("{1}") = "app", "app\app.vcxproj", "{2}""#);
    lab.write(
        r"app\app.vcxproj",
        r#"<Project><ItemGroup><ProjectConfiguration Include="Release|x64" /></ItemGroup></Project>"#,
    );
    lab.copy(&program("cases.exe"), r"x64\Release\app.exe");
    let settings = r#"<Project><PropertyGroup>
        <LocalDebuggerEnvironment>path=$(OutDir);%PATH%
          WORDS=two;  words</LocalDebuggerEnvironment>
        <LocalDebuggerCommandArguments>echo "%words%" $(TargetDir) "a\\"</LocalDebuggerCommandArguments>
      </PropertyGroup></Project>"#;
    let file = lab.write(r"app\app.vcxproj.user", settings.replace('\n', "\r\n"));
    let run = lab.record_by(&mut lab.command(&[&clscope(), "record", "-o", TRACE, "--vs-project", &file]));
    run.assert_dispatches(1);
    assert_contains(&run.output.stdout, &["[two;  words]", r"\x64\Release\]", r"[a\]"]);
}

#[test]
fn paths_may_be_long_and_outside_ascii() {
    let lab = lab!();
    let trace = format!(r"{}\{TRACE}", ["папка с длинным именем 漢字"; 12].join(r"\"));
    assert!(trace.chars().count() > 300);
    lab.copy(&program("cases.exe"), r"сборка 1\程序.exe");
    let mut recorder = lab.command(&[&clscope(), "record", "-o", &trace, "--cwd", "сборка 1", "--", "程序", "five"]);
    let output = Running::start(recorder.env("LOCALAPPDATA", lab.path("кэш"))).finish();
    let report = lab.clscope(&["report", &trace, "--json"]).json();
    assert_eq!((output.status, &report["totals"]["dispatches"]), (0, &5.into()), "{output:?}");
    assert_contains(&output.stderr, &[&format!("clscope report \"{trace}\"")]);
}

#[test]
fn a_running_program_can_be_read_and_paused() {
    let lab = lab!();
    let running = Running::start(&mut lab.recorder(&[], &[&program("cases.exe"), "obliging"]));
    let launch_five = |round: usize| {
        running.send_line();
        assert_eq!(running.line(round), (5 * (round + 1)).to_string());
    };
    launch_five(0);
    let report = lab.clscope(&["report", TRACE, "--json"]).json();
    assert_eq!(
        (&report["totals"]["dispatches"], &report["problems"][0]["code"]),
        (&5.into(), &"still-recording".into())
    );
    assert_contains(&lab.clscope(&["record", "-o", TRACE, "cmd"]).stderr, &["another run is still recording"]);
    for (round, request) in [(1, "pause"), (2, "resume")] {
        assert_eq!(lab.clscope(&[request, TRACE]).status, 0);
        launch_five(round);
    }
    Recorded::new(&lab, running.finish()).assert_dispatches(10);
}

#[test]
fn a_trace_that_a_reader_has_open_is_replaced_and_not_joined() {
    let lab = lab!();
    lab.record(&[&program("cases.exe"), "five"]);
    let folder = std::fs::read_dir(lab.path(TRACE)).unwrap().next().unwrap().unwrap().path();
    let open = std::fs::File::open(folder.join("manifest.json")).unwrap();
    lab.record(&[&program("cases.exe"), "five"]).assert_dispatches(5);
    drop(open);
    lab.record(&[&program("cases.exe"), "five"]).assert_dispatches(5);
    assert_eq!(std::fs::read_dir(lab.path(TRACE)).unwrap().count(), 1);
}
