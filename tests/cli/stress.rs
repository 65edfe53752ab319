//! Bad moments, drawn from a seed, and large numbers. `CLSCOPE_TEST_STRESS=1` gives the full form.

use std::collections::HashMap;
use std::fs;

use clscope_format::api::{Function, param};
use clscope_format::layout::SHARDS;
use clscope_model::{Call, Command, Run, Trace, Visitor};
use fastrand::Rng;

use crate::support::{Lab, Recorded, TRACE, clscope, mock, program, tools};

fn is_full() -> bool {
    std::env::var_os("CLSCOPE_TEST_STRESS").is_some()
}

fn size(short: u64, full: u64) -> u64 {
    if is_full() { full } else { short }
}

/// What a trace shows of each thread: the steps that were set as arguments, and the launches that were timed.
#[derive(Default)]
struct Seen {
    threads: HashMap<u64, (u64, u64)>,
    thread_of_call: HashMap<u64, u64>,
}

impl Visitor for Seen {
    fn call(&mut self, call: &Call<'_>, _: &Run) {
        use param::clSetKernelArg::{arg_index, arg_value};
        match call.function {
            Function::clEnqueueNDRangeKernel => _ = self.thread_of_call.insert(call.index, call.thread),
            Function::clSetKernelArg if call.succeeded() && call.number(arg_index) == Some(1) => {
                let (steps, _) = self.threads.entry(call.thread).or_default();
                *steps += u64::from(call.argument(arg_value).bytes() == (*steps as u32).to_le_bytes());
            }
            _ => {}
        }
    }

    fn command(&mut self, command: &Command, _: &Run) {
        let thread = self.thread_of_call[&command.call];
        self.threads.entry(thread).or_default().1 += u64::from(command.duration_ns().is_some());
    }
}

#[test]
fn a_kill_at_any_moment_loses_no_call_that_had_returned() {
    let (mut chance, mut calls) = (Rng::with_seed(1), 0);
    for round in 0..size(10, 1000) {
        let lab = Lab::new().set("MICROSECONDS", &chance.u32(..30_000).to_string());
        let output = lab.start_recording(&["--quiet"], &[program("stress"), "killed"]).finish();
        assert_eq!(output.status, 137, "round {round}: {output:?}");

        let mut seen = Seen::default();
        let run = Trace::open(lab.path(TRACE).as_ref()).unwrap().walk(&mut seen, &|_| ());
        assert_eq!(Vec::from_iter(run.problems.iter().map(|problem| &problem.message)), [""; 0], "round {round}");
        let tallies = fs::read(lab.path("tallies")).unwrap();
        let words = Vec::from_iter(tallies.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)));
        for &[thread, arguments, finished] in words.as_chunks().0 {
            let (steps, timed) = seen.threads.get(&thread).copied().unwrap_or_default();
            assert!((arguments..=arguments + 1).contains(&steps), "round {round}: {steps} of {arguments} calls");
            assert!(timed >= finished, "round {round}: {timed} of {finished} launches");
            calls += arguments;
        }
    }
    assert!(calls > 0);
}

#[test]
fn a_program_that_exits_with_commands_in_flight_ends_well() {
    let mut chance = Rng::with_seed(2);
    for round in 0..size(10, 1000) {
        let lab = Lab::new().set("MICROSECONDS", &chance.u32(..4000).to_string());
        let run = lab.record(&[program("stress"), "exits_in_flight"]);
        assert_eq!((run.output.status, run.total("dispatches")), (0, 501), "round {round}: {:?}", run.output);
        let expected = Vec::from_iter((run.total("untimed") > 0).then_some("unfinished-commands"));
        assert_eq!(run.alarms(), expected, "round {round}");
    }
}

/// Records launches to a file system of this size. `None` if one cannot be mounted here.
fn launch_on_a_small_disk(lab: &Lab, kilobytes: u32, launches: u32) -> Option<Recorded<'_>> {
    let script = format!(
        "mkdir small && mount -t tmpfs -o size={kilobytes}k none small || exit 77
         \"$0\" record -o small/trace -- \"$1\" {launches}; status=$?; cp -r small/trace {TRACE}; exit $status"
    );
    let output =
        lab.run(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script, clscope(), program("launches")]);
    let run = (output.status != 77 && !output.stderr.starts_with("unshare:")).then(|| lab.recorded(output))?;
    assert_eq!((run.output.status, &run.output.stdout), (0, &format!("{launches}\n")), "{kilobytes} kB");
    assert!(!run.alarms().contains(&"trace-damaged"), "{kilobytes} kB");
    Some(run)
}

#[test]
fn a_disk_of_any_size_fills_without_harm() {
    let mut chance = Rng::with_seed(3);
    for _ in 0..size(2, 100) {
        let lab = Lab::new();
        let Some(run) = launch_on_a_small_disk(&lab, chance.u32(200..1500), 50_000) else {
            skip!("a small file system cannot be mounted here");
        };
        run.assert_problem("recording-stopped", &["No space left on device"]);
    }
}

#[test]
fn a_disk_with_room_for_the_tail_alone_keeps_what_is_in_it() {
    for kilobytes in (180..240).step_by(4) {
        let lab = Lab::new();
        let Some(run) = launch_on_a_small_disk(&lab, kilobytes, 1) else {
            skip!("a small file system cannot be mounted here");
        };
        assert!(run.total("dispatches") == 1 || run.alarms().contains(&"recording-stopped"), "{:?}", run.output);
    }
}

#[test]
fn a_system_that_is_short_of_files_for_a_moment_costs_only_that_moment() {
    let lab = Lab::new().set("LD_PRELOAD", mock("full_file_table", &[]));
    let run = lab.record(&[program("launches"), "60000", "finish"]);
    run.assert_problem("recording-interrupted", &["3 times", "Too many open files in system"]);
    // Each of the three costs a chunk, of under 5,000 launches.
    assert!((45_000..60_000).contains(&run.total("dispatches")), "{:?}", run.output);
    assert_eq!((run.output.status, run.problem("trace-damaged")), (0, None));
}

#[test]
fn every_one_of_many_children_is_recorded() {
    let (lab, children) = (Lab::new(), size(20, 200));
    let script = format!("seq {children} | xargs -P 20 -n 1 {}", program("launches"));
    let run = lab.record(&["sh", "-c", &script]);
    run.assert_dispatches(children * (children + 1) / 2);
    assert_eq!(run.rows("processes").len() as u64, children);
}

#[test]
fn every_one_of_many_brief_threads_is_recorded() {
    let threads = size(400, 100_000);
    let lab = Lab::new().set("THREADS_WANTED", &threads.to_string());
    let run = lab.record(&[program("stress"), "brief_threads"]);
    assert_eq!((run.output.status, run.count("clFlush"), run.alarms()), (0, threads, vec![]));
}

#[test]
fn busy_threads_have_a_file_each_while_the_shards_last() {
    for threads in [1, 3, SHARDS + 8] {
        let lab = Lab::new().set("THREADS_WANTED", &threads.to_string());
        let run = lab.record(&[program("stress"), "busy_threads"]);
        assert_eq!((run.output.status, run.alarms()), (0, vec![]));
        assert_eq!(lab.trace_files(".lane").len() + 1, threads.min(SHARDS));

        let mut seen = Seen::default();
        Trace::open(lab.path(TRACE).as_ref()).unwrap().walk(&mut seen, &|_| ());
        assert_eq!(seen.threads.values().filter(|(steps, _)| *steps == 15_000).count(), threads);
    }
}

#[test]
fn every_one_of_many_launches_is_timed() {
    let (lab, launches) = (Lab::new(), size(1_000_000, 10_000_000));
    lab.record(&[program("launches"), "1"]).assert_dispatches(1);
    let run = lab.record(&[program("launches"), &launches.to_string()]);
    run.assert_dispatches(launches);
    assert_eq!(run.output.stdout, format!("{launches}\n"));

    // The first pass that was kept changes nothing, whether it is whole, damaged or gone.
    let kept = &lab.trace_files("survey.cache")[0];
    let mut bytes = fs::read(kept).unwrap();
    let digit = bytes.iter().rposition(|byte| (b'1'..b'9').contains(byte)).unwrap();
    bytes[digit] += 1;
    fs::write(kept, bytes).unwrap();
    assert_eq!(lab.clscope(&["report", TRACE, "--json"]).json(), run.report);
}

#[test]
fn valgrind_finds_no_fault_in_the_agent() {
    let valgrind = need!(tools::file("/usr/bin/valgrind"));
    let cases: [(&[&str], &str, &[&str]); 9] = [
        (&[], "tidy", &["clean"]),
        (&[], "launches", &["3000", "callback"]),
        (&["--time-every", "4", "--call-sites"], "cycle", &["40", "own"]),
        (&["--capture", "*"], "captures", &["images"]),
        (&["--capture", "*"], "captures", &["sub_buffers"]),
        (&[], "stress", &["passes_freed_memory"]),
        (&[], "stress", &["brief_threads"]),
        (&[], "stress", &["exits_in_flight"]),
        (&[], "process", &["launching_threads"]),
    ];
    for (options, name, arguments) in cases.into_iter().take(size(1, 9) as usize) {
        // A real driver takes minutes to compile a kernel under Valgrind.
        let driver = if name == "tidy" { mock("instant", &[]).to_owned() } else { tools::driver() };
        let lab = Lab::new().drivers(&[&driver]).set("THREADS_WANTED", "64").set("MICROSECONDS", "5000");
        let watched = [&valgrind, "--log-file=memcheck", "--num-callers=6", program(name)];
        let run = lab.record_with(options, &[&watched[..], arguments].concat());
        assert!(run.output.status == 0 && run.total("calls") > 5, "{name}: {:?}", run.output);
        // Runtimes have faults of their own, and the agent is among their callers.
        let log = fs::read_to_string(lab.path("memcheck")).unwrap();
        let is_agents = |fault: &&str| {
            let mut frames = fault.lines().filter(|line| line.contains(" at 0x") || line.contains(" by 0x"));
            frames
                .find(|frame| !frame.contains("vg_replace") && !frame.contains("vgpreload"))
                .is_some_and(|first| first.contains("clscope"))
        };
        let is_planted = arguments == ["passes_freed_memory"];
        let faults = Vec::from_iter(log.split("== \n").filter(is_agents));
        assert!(log.contains("ERROR SUMMARY") && faults.is_empty() != is_planted, "{name}: {}", faults.join("\n"));
    }
}
