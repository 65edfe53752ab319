//! Every rule of advice, on simulated programs whose savings are known exactly. Each rule fires alone on a program
//! with its fault, and the program's fixed version gets no advice.

use crate::log::Argument::Number;
use crate::simulation::Device::{self, Amd, Cpu, Intel, Nvidia};
use crate::simulation::{COMPUTE_UNITS, FULL, MS, Outcome, PAGEABLE, Shape, Simulation, US};
use clscope_analysis::advice::Rule;
use clscope_format::api::Function::*;
use clscope_format::api::cl;
use serde_json::{Value, json};

const MAP_WRITE: u64 = 1 << 1;
const BULK_BYTES: u64 = 8_000_000;

/// A rule with no test does not compile.
const _: fn(Rule) -> fn() = |rule| match rule {
    Rule::FailedCall => a_failed_call_is_advice_and_a_probe_is_not,
    Rule::Leak => leak,
    Rule::RedundantSync => each_wait_but_the_last_costs_the_idle_time_after_it,
    Rule::BlockingTransfer => a_blocking_write_costs_the_idle_time_after_it,
    Rule::Polling => polling_that_sleeps_costs_its_lateness,
    Rule::SmallTransfers => small_transfers,
    Rule::TransferOverlap => transfer_overlap,
    Rule::PinnedMemory => pinned_memory,
    Rule::MisplacedBuffer => amds_flags_can_put_a_buffer_on_the_wrong_side_of_the_bus,
    Rule::RepeatedBuild => repeated_build,
    Rule::AllocationChurn => allocation_churn,
    Rule::LaunchBound => launch_bound,
    Rule::WorkGroupSize => work_group_size,
    Rule::LowParallelism => low_parallelism,
    Rule::LowOccupancy => a_local_argument_can_hold_occupancy_down,
    Rule::Spills => private_arrays_in_memory_are_spills,
    Rule::UncoalescedAccess | Rule::Divergence | Rule::DoublePrecision => a_line_must_cost_a_quarter_of_its_kernel,
    Rule::DeprecatedCall => deprecated_call,
    Rule::RedundantTransfer => an_upload_is_redundant_if_it_is_overwritten_or_the_buffer_has_its_bytes,
    Rule::CompileTime => compile_time,
    Rule::UnusedBuild => unused_build,
    Rule::ObjectChurn => object_churn,
    Rule::SlowBuiltin => a_built_in_function_must_save_a_fifth_of_its_kernel,
};

fn run(device: Device, program: impl FnOnce(&mut Simulation)) -> Outcome {
    let mut simulation = Simulation::on(device);
    program(&mut simulation);
    simulation.end()
}

#[track_caller]
fn assert_no_advice(device: Device, program: impl FnOnce(&mut Simulation)) {
    assert_eq!(run(device, program).report["advice"], json!([]));
}

struct Found {
    finding: Value,
    /// How much sooner the fixed version ended.
    real_saving_ns: u64,
}

impl Found {
    /// The count, the saving that was predicted, and the real one.
    fn figures(&self) -> (u64, Option<u64>, u64) {
        (self.finding["count"].as_u64().unwrap(), self.finding["saving_ns"].as_u64(), self.real_saving_ns)
    }
}

/// `program` is told whether to be the fixed version.
#[track_caller]
fn find(rule: Rule, device: Device, program: impl Fn(&mut Simulation, bool)) -> Found {
    let [faulty, fixed] = [false, true].map(|is_fixed| run(device, |simulation| program(simulation, is_fixed)));
    assert_eq!(fixed.report["advice"], json!([]), "the fixed version");
    let advice = &faulty.report["advice"];
    let [finding] = &advice.as_array().unwrap()[..] else { panic!("expected one finding: {advice:#}") };
    assert!(finding["rule"] == rule.name() && finding["evidence"][0].is_object() && finding["fix"] != "", "{finding}");
    Found { finding: finding.clone(), real_saving_ns: faulty.elapsed_ns - fixed.elapsed_ns }
}

/// A millisecond of the host's work, and then a kernel of three.
fn work_and_launch(app: &mut Simulation) -> u64 {
    app.work(MS);
    app.launch(FULL, 3 * MS)
}

fn rounds(count: usize, round: impl Fn(&mut Simulation)) -> impl Fn(&mut Simulation) {
    move |app| (0..count).for_each(|_| round(app))
}

#[test]
fn each_wait_but_the_last_costs_the_idle_time_after_it() {
    let found = find(Rule::RedundantSync, Cpu, |app, is_fixed| {
        for _ in 0..11 {
            work_and_launch(app);
            if is_fixed { app.flush() } else { app.finish() }
        }
    });
    // The count includes the `clFinish` that ends every simulation, which finds the queue empty.
    assert_eq!(found.figures(), (11, Some(10 * MS), 10 * MS));
    assert_eq!(found.finding["place"]["call"], "clFinish");
}

#[test]
fn a_wait_that_orders_commands_or_queues_is_needed() {
    assert_no_advice(Cpu, |app| {
        app.queue = app.create_queue(cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        for _ in 0..11 {
            work_and_launch(app);
            app.finish();
        }
    });
    assert_no_advice(Cpu, |app| {
        let queues = [app.queue, app.create_queue(0)];
        for _ in 0..11 {
            for step in [|app: &mut Simulation| _ = work_and_launch(app), Simulation::finish] {
                for queue in queues {
                    app.queue = queue;
                    step(app);
                }
            }
        }
    });
}

#[test]
fn a_wait_that_delivers_a_read_is_needed() {
    let by_finish = |app: &mut Simulation| {
        app.transfer(clEnqueueReadBuffer, PAGEABLE, BULK_BYTES, false);
        work_and_launch(app);
        app.finish();
        app.work(MS);
    };
    let by_write = |app: &mut Simulation| {
        app.transfer(clEnqueueReadBuffer, PAGEABLE, BULK_BYTES, false);
        app.transfer(clEnqueueWriteBuffer, PAGEABLE, BULK_BYTES, true);
        app.work(MS);
    };
    assert_no_advice(Cpu, rounds(11, by_finish));
    assert_no_advice(Cpu, rounds(11, by_write));
}

#[test]
fn a_wait_after_which_the_program_reads_times_is_needed() {
    let timed = |app: &mut Simulation| {
        app.wants_event = true;
        let event = work_and_launch(app);
        app.finish();
        app.call(clGetEventProfilingInfo, &[("event", Number(event))]);
    };
    assert_no_advice(Cpu, rounds(11, timed));
}

#[test]
fn waits_and_gaps_around_a_capture_are_not_judged() {
    let captured = |app: &mut Simulation| {
        let event = work_and_launch(app);
        app.capture(event);
        app.finish();
        work_and_launch(app);
        app.finish();
    };
    assert_no_advice(Cpu, rounds(11, captured));
}

#[test]
fn a_few_waits_are_no_habit_unless_they_cost_much() {
    let thrice = |own_ns| {
        rounds(3, move |app| {
            app.work(own_ns);
            app.launch(FULL, 3 * own_ns);
            app.finish();
        })
    };
    assert_no_advice(Cpu, thrice(MS));
    assert_eq!(run(Cpu, thrice(25 * MS)).report["advice"][0]["saving_ns"], 50 * MS);
}

#[test]
fn a_blocking_write_costs_the_idle_time_after_it() {
    let found = find(Rule::BlockingTransfer, Cpu, |app, is_fixed| {
        for _ in 0..10 {
            app.transfer(clEnqueueWriteBuffer, PAGEABLE, 2_000_000, !is_fixed);
            work_and_launch(app);
        }
    });
    assert_eq!(found.figures(), (10, Some(10 * MS), 10 * MS));
}

#[test]
fn a_blocking_read_before_a_kernel_costs_the_idle_time_after_it() {
    let found = find(Rule::BlockingTransfer, Cpu, |app, is_fixed| {
        for _ in 0..10 {
            app.transfer(clEnqueueReadBuffer, PAGEABLE, 2_000_000, !is_fixed);
            work_and_launch(app);
        }
    });
    assert_eq!(found.figures(), (10, Some(10 * MS), 10 * MS));
}

/// Ten kernels of 3 ms, each awaited by asking for its status at this interval.
fn polled(interval_ns: u64) -> Found {
    find(Rule::Polling, Cpu, |app, is_fixed| {
        for _ in 0..10 {
            app.wants_event = true;
            let event = app.launch(FULL, 3 * MS);
            if is_fixed {
                app.wait(event);
            }
            while !app.poll(event) {
                app.work(interval_ns);
            }
        }
    })
}

#[test]
fn polling_that_sleeps_costs_its_lateness() {
    // The fifth query comes 3.2 ms after the launch.
    assert_eq!(polled(800 * US).figures(), (10, Some(2 * MS), 2 * MS));
}

#[test]
fn polling_that_spins_promises_no_saving() {
    assert_eq!(polled(10 * US).figures(), (10, None, 0));
}

#[test]
fn small_transfers() {
    let found = find(Rule::SmallTransfers, Cpu, |app, is_fixed| {
        app.gap_ns = 10 * US;
        let (pieces, bytes) = if is_fixed { (1, 1600) } else { (100, 16) };
        (0..pieces).for_each(|_| _ = app.transfer(clEnqueueWriteBuffer, PAGEABLE, bytes, false));
    });
    // Each piece but the first takes 2 µs after its gap. The prediction allows for moving their bytes at 2 a nanosecond.
    assert_eq!(found.figures(), (99, Some(99 * 12 * US - 99 * 16 / 2), 99 * 12 * US));
    assert_eq!(found.finding["evidence"][0]["bytes"], 16);
}

fn bulk_writes(app: &mut Simulation, is_pinned: bool) {
    let pinned = app.map(cl::MEM_ALLOC_HOST_PTR, MAP_WRITE);
    let host = if is_pinned { pinned } else { PAGEABLE };
    for _ in 0..10 {
        app.transfer(clEnqueueWriteBuffer, host, BULK_BYTES, false);
        app.launch(FULL, 0);
    }
}

#[test]
fn pinned_memory() {
    assert_eq!(find(Rule::PinnedMemory, Nvidia, bulk_writes).figures(), (10, Some(20 * MS), 20 * MS));
}

/// Ten rounds of a write of 2 ms and a kernel of 3.
fn pipeline(app: &mut Simulation, has_upload_queue: bool) {
    let (host, kernels) = (app.map(cl::MEM_ALLOC_HOST_PTR, MAP_WRITE), app.queue);
    let uploads = if has_upload_queue { app.create_queue(0) } else { kernels };
    for _ in 0..10 {
        (app.queue, app.wants_event) = (uploads, true);
        app.after = Some(app.transfer(clEnqueueWriteBuffer, host, BULK_BYTES, false));
        app.queue = kernels;
        app.launch(FULL, 3 * MS);
    }
}

#[test]
fn transfer_overlap() {
    // Nine of the ten writes can hide behind a kernel. The rule counts those as its rounds, and gives up one's share.
    let hidden_ns = 20 * MS - 20 * MS / 9;
    assert_eq!(find(Rule::TransferOverlap, Nvidia, pipeline).figures(), (10, Some(hidden_ns), 18 * MS));
}

fn launch_ten(app: &mut Simulation, shape: Shape, ns: u64) {
    (0..10).for_each(|_| _ = app.launch(shape, ns));
}

fn kernel_on_host_memory(app: &mut Simulation, is_fixed: bool) {
    app.buffer = app.create_buffer(if is_fixed { 0 } else { cl::MEM_ALLOC_HOST_PTR }, 0);
    app.pass_buffer();
    launch_ten(app, FULL, MS);
}

#[test]
fn amds_flags_can_put_a_buffer_on_the_wrong_side_of_the_bus() {
    assert_eq!(find(Rule::MisplacedBuffer, Amd, kernel_on_host_memory).figures(), (10, None, 0));
    let mapped = find(Rule::MisplacedBuffer, Amd, |app, is_fixed| {
        app.map(cl::MEM_USE_PERSISTENT_MEM_AMD, if is_fixed { MAP_WRITE } else { cl::MAP_READ });
    });
    assert_eq!(mapped.finding["place"]["call"], "clEnqueueMapBuffer");
    assert_no_advice(Nvidia, |app| kernel_on_host_memory(app, false));
}

#[test]
fn repeated_build() {
    let found = find(Rule::RepeatedBuild, Cpu, |app, is_fixed| {
        app.build("other", 50 * MS);
        app.launch(FULL, 0);
        (0..if is_fixed { 1 } else { 7 }).for_each(|_| app.build("same", 50 * MS));
        app.launch(FULL, 0);
    });
    assert_eq!(found.figures(), (6, Some(300 * MS), 300 * MS));
}

#[test]
fn unused_build() {
    let found = find(Rule::UnusedBuild, Cpu, |app, is_fixed| {
        ["a", "b", "used"].iter().skip(if is_fixed { 2 } else { 0 }).for_each(|name| app.build(name, 50 * MS));
        app.launch(FULL, MS);
    });
    assert_eq!(found.figures(), (2, Some(100 * MS), 100 * MS));
}

#[test]
fn compile_time() {
    let slow_build = |build_ms: u64, run_ms: u64| {
        move |app: &mut Simulation, is_fixed| {
            app.build("slow", if is_fixed { 0 } else { build_ms * MS });
            app.launch(FULL, run_ms * MS);
        }
    };
    let found = find(Rule::CompileTime, Cpu, slow_build(2000, 1000));
    assert_eq!((found.figures().1, found.real_saving_ns), (Some(2000 * MS), 2000 * MS));
    [slow_build(900, 1), slow_build(2000, 9000)].into_iter().for_each(|it| assert_no_advice(Cpu, |app| it(app, false)));
}

#[test]
fn object_churn() {
    let found = find(Rule::ObjectChurn, Cpu, |app, is_fixed| {
        for _ in 0..11 {
            let context = (!is_fixed).then(|| app.create_context(MS));
            app.launch(FULL, 0);
            context.into_iter().for_each(|context| app.release(context, MS / 2));
        }
    });
    // The first is not known to be needless.
    assert_eq!(found.figures(), (10, Some(15 * MS), 16 * MS + MS / 2));
    assert_no_advice(Cpu, |app| {
        let kept = Vec::from_iter((0..11).map(|_| (app.create_context(MS), app.launch(FULL, 0))));
        kept.into_iter().for_each(|(context, _)| app.release(context, MS));
    });
}

#[test]
fn small_reads_are_found_on_a_new_queue_each() {
    let found = find(Rule::SmallTransfers, Cpu, |app, is_fixed| {
        for _ in 0..if is_fixed { 1 } else { 200 } {
            app.queue = app.create_queue(0);
            app.transfer(clEnqueueReadBuffer, PAGEABLE, 4, true);
        }
    });
    assert_eq!(found.figures().0, 199);
    assert!(found.finding["fix"].as_str().unwrap().starts_with("Read the whole range"));
}

#[test]
fn an_upload_is_redundant_if_it_is_overwritten_or_the_buffer_has_its_bytes() {
    // Ten rounds of uploads of 4 ms with these hashes, and a kernel.
    let rounds = |app: &mut Simulation, flags, hashes: &dyn Fn(u64) -> Vec<u64>| {
        app.buffer = app.create_buffer(flags, 0);
        app.pass_buffer();
        for round in 0..10 {
            hashes(round).into_iter().for_each(|hash| app.upload_hashed(BULK_BYTES, hash));
            app.launch(FULL, MS);
        }
    };
    let overwritten = find(Rule::RedundantTransfer, Cpu, |app, is_fixed| {
        rounds(app, 0, &|round| vec![round; if is_fixed { 1 } else { 2 }])
    });
    assert_eq!(overwritten.figures(), (10, Some(40 * MS), 40 * MS));
    let repeated = find(Rule::RedundantTransfer, Cpu, |app, is_fixed| {
        rounds(app, cl::MEM_READ_ONLY, &|round| Vec::from_iter((round == 0 || !is_fixed).then_some(7)));
    });
    assert_eq!(repeated.figures(), (9, Some(36 * MS), 36 * MS));
    assert_no_advice(Cpu, |app| rounds(app, cl::MEM_READ_WRITE, &|_| vec![7]));
    assert_no_advice(Cpu, |app| rounds(app, cl::MEM_READ_ONLY, &|round| vec![round % 2]));
}

#[test]
fn a_built_in_function_must_save_a_fifth_of_its_kernel() {
    let found = find(Rule::SlowBuiltin, Nvidia, |app, is_fixed| {
        let call = |text, line, share| {
            json!({ "what": "call", "file": "<source>", "first_line": line, "last_line": line, "text": text, "share": share,
                    "count": 1, "is_slower": false, "is_needless": false, "overlaps": [] })
        };
        let own = call("helper", 9, 0.9);
        app.savings = if is_fixed {
            vec![call("pow", 3, 0.19), own]
        } else {
            vec![call("pow", 3, 0.125), call("pow", 7, 0.375), own]
        };
        launch_ten(app, FULL, if is_fixed { MS } else { 2 * MS });
    });
    assert_eq!((found.figures(), &found.finding["place"]["line"]), ((11, Some(10 * MS), 10 * MS), &json!(7)));
}

#[test]
fn a_built_in_function_that_has_no_saving_is_named_by_its_lines_samples() {
    let advice = |text: &str, share: f64, samples: u64| {
        let outcome = run(Cpu, |app| {
            app.lines =
                vec![json!({ "file": "<source>", "line": 4, "text": text, "share": share, "samples": samples })];
            launch_ten(app, FULL, 2 * MS);
        });
        outcome.report["advice"].clone()
    };
    let found = &advice("return (sqrt(m) * pow (u, 2) - u);", 0.9, 900)[0];
    assert_eq!((&found["rule"], &found["saving_ns"]), (&json!("slow-builtin"), &json!(null)));
    assert!(found["message"].as_str().unwrap().ends_with("on line 4, which calls pow."), "{found}");
    for (text, share, samples) in [
        ("x = pow(u, 2);", 0.4, 900),
        ("x = pow(u, 2);", 0.9, 90),
        ("x = pow(u[next[i]], 2);", 0.9, 900),
        ("x = my_pow(u, 2) + native_exp(u); // pow(u, 2)", 0.9, 900),
    ] {
        assert_eq!(advice(text, share, samples), json!([]), "{text}");
    }
}

#[test]
fn allocation_churn() {
    let found = find(Rule::AllocationChurn, Cpu, |app, is_fixed| {
        for _ in 0..if is_fixed { 1 } else { 13 } {
            let scratch = app.create_buffer(0, MS);
            app.release(scratch, MS / 2);
        }
    });
    assert_eq!(found.figures(), (12, Some(18 * MS), 18 * MS));
}

#[test]
fn launch_bound() {
    let found = find(Rule::LaunchBound, Cpu, |app, is_fixed| {
        app.gap_ns = 10 * US;
        let launches = if is_fixed { 1 } else { 200 };
        (0..launches).for_each(|_| _ = app.launch(FULL, 400 * US / launches));
    });
    // The rule also takes the shortest run, 2 µs, as a fixed cost of each launch. The ideal device has none.
    assert_eq!(found.figures(), (200, Some(200 * 12 * US), 199 * 10 * US));
    assert_eq!(found.finding["place"]["kernel"], "first");
}

/// Groups that fill a quarter of the lanes, and so take four times as long; or groups that fill them all.
fn groups_for(lanes: u64) -> impl Fn(&mut Simulation, bool) {
    move |app, is_fixed| {
        let group = if is_fixed { 256 } else { lanes / 4 };
        launch_ten(app, Shape { group, ..FULL }, if is_fixed { MS } else { 4 * MS });
    }
}

#[test]
fn work_group_size() {
    for (device, lanes) in [(Cpu, 8), (Nvidia, 32), (Amd, 64), (Intel, 16)] {
        let found = find(Rule::WorkGroupSize, device, groups_for(lanes));
        assert_eq!(found.figures(), (10, Some(30 * MS), 30 * MS));
        assert_eq!(found.finding["evidence"][1]["share"], 0.25);
    }
}

#[test]
fn small_groups_suit_a_program_with_its_own_vector_code_only_on_a_cpu() {
    let vectorised = |app: &mut Simulation, is_fixed| {
        app.call(clGetDeviceInfo, &[("param_name", Number(cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT.into()))]);
        groups_for(4)(app, is_fixed);
    };
    assert_no_advice(Cpu, |app| vectorised(app, false));
    assert_eq!(find(Rule::WorkGroupSize, Amd, vectorised).finding["evidence"][1]["share"], 1.0 / 64.0);
}

#[test]
fn low_parallelism() {
    let found = find(Rule::LowParallelism, Cpu, |app, is_fixed| {
        let groups = if is_fixed { COMPUTE_UNITS } else { 1 };
        launch_ten(app, Shape { items: groups * 256, group: 256 }, COMPUTE_UNITS * MS / groups);
    });
    assert_eq!(found.figures(), (10, Some(30 * MS), 30 * MS));
}

#[test]
fn intels_execution_units_share_their_groups() {
    let found = find(Rule::LowParallelism, Intel, |app, is_fixed| {
        let groups = if is_fixed { COMPUTE_UNITS } else { 1 };
        launch_ten(app, Shape { items: groups * 256, group: 256 }, COMPUTE_UNITS * MS / groups);
    });
    assert_eq!(found.figures(), (10, Some(30 * MS), 30 * MS));
    assert_eq!(found.finding["message"], "first runs 256 work-items in 1 group, on a device with 4 Xe-cores.");
}

#[test]
fn intels_thresholds_go_by_work_items_and_cores() {
    // A group that is as wide as the kernel, though the driver prefers twice that.
    assert_no_advice(Intel, |app| launch_ten(app, Shape { group: 16, ..FULL }, MS));
    let found = find(Rule::Spills, Intel, |app, is_fixed| {
        app.private_bytes = 16 * if is_fixed { 64 } else { 1024 };
        app.build("tabled", 0);
        launch_ten(app, FULL, MS);
    });
    assert_eq!(found.finding["evidence"][0]["bytes"], 1024);
    assert_eq!(find(Rule::LowOccupancy, Intel, local_argument).finding["evidence"][1]["share"], 8.0 / 128.0);
    // With 8 KiB, 16 groups fit on a core, so none is waiting for the room.
    assert_no_advice(Intel, |app| {
        app.pass_local_memory(8192);
        launch_ten(app, Shape { items: 16 * COMPUTE_UNITS * 16, group: 16 }, MS);
    });
}

fn local_argument(app: &mut Simulation, is_fixed: bool) {
    app.pass_local_memory(if is_fixed { 128 } else { 32_000 });
    launch_ten(app, Shape { group: 32, ..FULL }, MS);
}

#[test]
fn a_local_argument_can_hold_occupancy_down() {
    let found = find(Rule::LowOccupancy, Nvidia, local_argument);
    assert_eq!(found.figures(), (10, None, 0));
    assert_eq!(found.finding["message"], "The occupancy of first is held down by its local memory.");
    assert_eq!(found.finding["evidence"][1]["share"], 7.0 / 64.0);
}

fn private_array(app: &mut Simulation, is_fixed: bool) {
    app.private_bytes = if is_fixed { 64 } else { 1024 };
    app.build("tabled", 0);
    launch_ten(app, FULL, MS);
}

#[test]
fn private_arrays_in_memory_are_spills() {
    let found = find(Rule::Spills, Nvidia, private_array);
    assert_eq!((found.figures(), &found.finding["place"]["kernel"]), ((10, None, 0), &json!("tabled")));
}

#[test]
fn a_cpu_gets_no_advice_that_is_for_gpus() {
    for program in [bulk_writes, pipeline, kernel_on_host_memory, local_argument, private_array] {
        assert_no_advice(Cpu, |app| program(app, false));
    }
}

#[test]
fn a_line_must_cost_a_quarter_of_its_kernel() {
    for (rule, fault) in
        [(Rule::UncoalescedAccess, "uncoalesced"), (Rule::Divergence, "divergence"), (Rule::DoublePrecision, "doubles")]
    {
        let found = find(rule, Nvidia, |app, is_fixed| {
            let line = |line, share| json!({ "fault": fault, "file": "<source>", "line": line, "share": share });
            app.avoidable = if is_fixed { vec![line(3, 0.24)] } else { vec![line(3, 0.125), line(7, 0.375)] };
            launch_ten(app, FULL, if is_fixed { MS } else { 2 * MS });
        });
        assert_eq!((found.figures(), &found.finding["place"]["line"]), ((11, Some(10 * MS), 10 * MS), &json!(7)));
    }
}

#[test]
fn leak() {
    let found = find(Rule::Leak, Cpu, |app, is_fixed| {
        for _ in 0..3 {
            app.wants_event = true;
            for object in [app.create_buffer(0, 0), app.launch(FULL, MS)] {
                if !is_fixed {
                    app.leak(object);
                }
            }
        }
    });
    assert_eq!(found.finding["message"], "Never released: 3 buffers, 3 events.");
}

#[test]
fn a_failed_call_is_advice_and_a_probe_is_not() {
    let found = find(Rule::FailedCall, Cpu, |app, is_fixed| {
        app.fail(clGetDeviceIDs, cl::DEVICE_NOT_FOUND);
        if !is_fixed {
            app.fail(clSetKernelArg, cl::INVALID_ARG_INDEX);
        }
    });
    assert_eq!(found.finding["message"], "clSetKernelArg failed with CL_INVALID_ARG_INDEX.");
}

#[test]
fn deprecated_call() {
    let found = find(Rule::DeprecatedCall, Cpu, |app, is_fixed| {
        app.enqueue(if is_fixed { clEnqueueMarkerWithWaitList } else { clEnqueueMarker }, &[], 0, false);
    });
    assert_eq!(found.finding["fix"], "Use clEnqueueMarkerWithWaitList.");
}
