use serde_json::Value;

use super::{Lab, Output, TRACE, assert_contains};

/// The end of a `clscope record`, and the report on its trace.
pub struct Recorded<'a> {
    lab: &'a Lab,
    pub output: Output,
    pub report: Value,
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

impl<'a> Recorded<'a> {
    pub fn new(lab: &'a Lab, output: Output) -> Self {
        let report = lab.clscope(&["report", TRACE, "--json"]);
        assert_eq!(report.status, 0, "{output:?}\n{report:?}");
        Self { lab, output, report: report.json() }
    }

    pub fn total(&self, name: &str) -> u64 {
        number(&self.report["totals"][name])
    }

    pub fn rows(&self, table: &str) -> &[Value] {
        self.report[table].as_array().unwrap()
    }

    /// How often a function was called.
    pub fn count(&self, function: &str) -> u64 {
        self.rows("calls").iter().find(|row| row["name"] == function).map_or(0, |row| number(&row["count"]))
    }

    pub fn calls(&self, filter: &[&str]) -> Vec<Value> {
        let output = self.lab.clscope(&[&["calls", TRACE, "--json"], filter].concat());
        assert_eq!(output.status, 0, "{output:?}");
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What `clscope lines --json` has for the kernel with most time.
    pub fn hottest_kernel(&self) -> Value {
        self.lab.clscope(&["lines", TRACE, "--json", "--asm"]).json()["kernels"][0].take()
    }

    pub fn problem(&self, code: &str) -> Option<&Value> {
        self.rows("problems").iter().find(|problem| problem["code"] == code)
    }

    /// The codes of the errors and warnings, but for those that depend on how fast or busy the machine is.
    pub fn alarms(&self) -> Vec<&str> {
        let alarms = self.rows("problems").iter().filter(|problem| problem["severity"] != "note");
        let codes = alarms.map(|problem| problem["code"].as_str().unwrap());
        codes.filter(|code| !["overhead", "machine-disturbed"].contains(code)).collect()
    }

    /// Checks that the program succeeded, that all was timed, and that nothing is amiss.
    #[track_caller]
    pub fn assert_dispatches(&self, dispatches: u64) {
        let found = (self.output.status, self.total("dispatches"), self.total("untimed"), self.alarms());
        assert_eq!(found, (0, dispatches, 0, vec![]), "{:?}", self.output);
    }

    /// Checks that a problem is in the report, that its words hold these parts, and that it was printed unless it is
    /// report-only.
    #[track_caller]
    pub fn assert_problem(&self, code: &str, parts: &[&str]) -> &Value {
        let problem = self.problem(code).unwrap_or_else(|| panic!("no {code}: {:?}", self.output));
        let evidence = problem["evidence"].as_array().unwrap();
        let words: Vec<_> = [&problem["message"], &problem["fix"]]
            .into_iter()
            .chain(evidence)
            .map(|text| text.as_str().unwrap())
            .collect();
        assert_contains(&words.join("\n"), parts);
        let parsed: clscope_model::Problem = serde_json::from_value(problem.clone()).unwrap();
        let is_printed = self.output.stderr.contains(&format!("clscope: {}[{code}]: ", parsed.severity.name()));
        assert_eq!(is_printed, !parsed.is_report_only(), "{code}: {:?}", self.output);
        problem
    }

    /// Checks that each command lies between its enqueue and the next wait's return, and overlaps another only if the
    /// driver says so. The program must have one thread and one queue, and wait only by `clFinish`.
    #[track_caller]
    pub fn assert_causal(&self) {
        let (mut unwaited, mut previous, mut checked) = (Vec::new(), None::<Value>, 0);
        for call in self.calls(&[]) {
            let command = &call["command"];
            if command.is_object() {
                let times = [&call["start_ns"], &command["start_ns"], &command["end_ns"]].map(number);
                assert!(times.is_sorted(), "{call}");
                if let Some(previous) = previous.replace(command.clone())
                    && number(&previous["raw"]["end_ns"]) <= number(&command["raw"]["start_ns"])
                {
                    assert!(number(&previous["end_ns"]) <= times[1], "{previous} overlaps {command}");
                }
                unwaited.push(times[2]);
            } else if call["name"] == "clFinish" {
                checked += unwaited.len();
                assert!(unwaited.drain(..).all(|end| end <= number(&call["end_ns"])), "{call}");
            }
        }
        assert_eq!(checked as u64, self.total("commands"));
    }
}
