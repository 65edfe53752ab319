//! Launch sampling: `--time-every`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Lab, TRACE, assert_contains, number, program};

#[test]
fn every_call_is_kept_and_one_launch_in_each_round_stands_for_the_rest() {
    for events in ["none", "own"] {
        let (lab, command) = (Lab::new(), [program("cycle"), "400", events]);
        let (calls, output) = (lab.record(&command).total("calls"), lab.run(&command).stdout);
        let run = lab.record_with(&["--time-every", "8"], &command);
        assert_eq!((run.total("calls"), run.total("dispatches"), run.total("untimed")), (calls, 401, 350));
        assert_eq!(run.output.stdout, output);
        run.assert_problem("estimated-times", &["One launch in 8"]);
        assert!(run.rows("problems").iter().all(|problem| problem["severity"] == "note"));

        let launches = run.calls(&["--name", "clEnqueueNDRangeKernel", "--kernel", "busy"]);
        let duration = |call: &Value| {
            let raw = Some(&call["command"]).filter(|command| command["status"] != "skipped")?;
            Some(number(&raw["raw"]["end_ns"]) - number(&raw["raw"]["start_ns"]))
        };
        let timed: Vec<_> = (0..).zip(&launches).filter_map(|(at, call)| Some((at, duration(call)?))).collect();
        assert!(timed.iter().map(|(at, _)| at / 8).eq(0..50));
        assert_eq!(BTreeSet::from_iter(timed.iter().map(|(at, _)| at % 4)).len(), 4, "the cycle is missed");

        let row = |name: &str| run.rows("kernels").iter().find(|row| row["name"] == name).unwrap().clone();
        let (busy, once) = (row("busy"), row("add"));
        let later: u64 = timed[1..].iter().map(|(_, ns)| ns).sum();
        assert!(number(&busy["total_ns"]).abs_diff(timed[0].1 + later * 399 / 49) <= 350, "{busy}");
        assert!(busy["estimated"] == true && number(&busy["error_ns"]) > 0);
        assert_eq!((&once["estimated"], &once["untimed"]), (&json!(false), &json!(0)));
        assert_eq!(run.total("kernel_ns"), number(&busy["total_ns"]) + number(&once["total_ns"]));

        let report = lab.clscope(&["report", TRACE, "--json"]).json();
        assert_eq!((&report["critical_path"], &report["totals"]["kernel_error_ns"]), (&json!(null), &busy["error_ns"]));
        assert_contains(&lab.clscope(&["report", TRACE]).stdout, &["by estimate", "400 (350 untimed)", " ±", "~"]);
        assert_contains(&lab.clscope(&["diff", TRACE, TRACE]).stdout, &["totals are estimates"]);
    }
}
