//! The files in `files/` were written for these tests, in the last of AMD's dialects.

use std::fs;
use std::path::Path;

use clscope_amd::pages::{self, Rules};
use clscope_amd::write::{CounterFile, CounterOptions, Dispatches, OccupancyFile, Session, Wanted, export};
use clscope_amd::{ReadError, open};
use clscope_analysis::Report;
use clscope_analysis::occupancy::Limiter;
use clscope_format::problem::Code;
use clscope_model::Trace;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

const ATP: &str = include_str!("files/run.atp");
const CSV: &str = include_str!("files/run.csv");
const OCCUPANCY: &str = include_str!("files/run.occupancy");
const MARKERS: &str = include_str!("files/run.amdtperfmarker");

fn alone(text: &str) -> Result<Trace, ReadError> {
    open(Path::new("alone"), &|_, _| Ok(text.to_owned()))
}

fn report(trace: &Trace) -> Report {
    Report::of(trace, &|_| ())
}

fn joined(name: &str) -> Report {
    let read = |path: &Path, _| fs::read_to_string(path).map_err(|error| error.to_string());
    report(&open(&Path::new("tests/files").join(name), &read).unwrap())
}

fn has(report: &Report, code: Code) -> bool {
    report.problems.iter().any(|problem| problem.is(code))
}

fn figures(report: &Report) -> String {
    let kernels = report
        .kernels
        .iter()
        .map(|row| (&row.name, &row.device, row.count, row.total_ns, row.occupancy, &row.measured.counters));
    format!("{:?} {:?} {:?}", report.totals, Vec::from_iter(kernels), report.transfers)
}

#[test]
fn a_trace_is_joined_with_the_files_beside_it() {
    for name in ["run.atp", "run.occupancy", "run.amdtperfmarker"] {
        let report = joined(name);
        let (totals, blur) = (&report.totals, &report.kernels[0]);
        assert_eq!((totals.calls, totals.commands, totals.kernel_ns, totals.busy_ns), (270, 6, 75_000, 76_600));
        assert_eq!((&*blur.name, &*blur.device, blur.count, &blur.build), ("blur", "gfx900", 2, &None));
        assert_eq!((blur.occupancy, blur.resources.limited_by), (Some(0.2), Some(Limiter::LocalMemory)));
        assert_eq!(blur.measured.counters["FetchSize"].unwrap().as_f64(), 517.0);
        assert_eq!((report.transfers[0].kind, report.transfers[0].bytes), ("write", Some(4096 + 1024)));
        assert_eq!((report.memory.peak_bytes, report.memory.leaked_bytes), (Some(4096 + 1024), Some(4096)));
        assert_eq!((report.failed_calls.len(), &*report.builds[0].options), (2, r"-D N=(4;2) -I C:\kernels\"));
        assert_eq!(Vec::from_iter(report.ranges.iter().map(|row| &*row.name)), ["whole frame", "first pass"]);
        assert!(report.call_sites.iter().any(|row| row.site.file.as_deref() == Some("/opt/my filter/sum.cpp")));
        assert_eq!(Vec::from_iter(report.problems.iter().map(|problem| &*problem.code)), ["imported"]);
    }
}

#[test]
fn a_counter_file_keeps_its_own_times() {
    let report = joined("run.csv");
    assert_eq!((report.totals.kernel_ns, report.kernels[0].occupancy), (1_250_159_700, Some(0.2)));
    assert!(!report.has_timeline() && report.calls.is_empty() && report.memory.peak_bytes.is_none());
}

#[test]
fn every_dialect_of_the_sections_is_known() {
    let expected = figures(&report(&alone(ATP).unwrap()));
    let oldest =
        ATP.replace("ocl API Trace", "AMD APP Profiler Trace").replace("ocl Timestamp", "AMD APP Profiler Timestamp");
    for text in
        [oldest, ATP.replace("=====ocl", "=====CodeXL ocl"), format!("{ATP}=====hsa API Trace Output=====\n1\n1\nx\n")]
    {
        assert_eq!(figures(&report(&alone(&text).unwrap())), expected);
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_line() {
    for (text, message) in [
        (CSV.replace("0.03100", "0,03100"), "line 9: the row has 15 cells"),
        (CSV.replace("0.03100", "soon"), "line 9: Time is \"soon\", which is not a number"),
        (
            "Method;ExecutionOrder;Time\nk;1;1,234\n".to_owned(),
            "line 2: Time is \"1,234\", which could have decimals or thousands",
        ),
        (CSV.replace("1250.12345", "125.012.345"), "line 8: Time is \"125.012.345\", which looks like"),
        (format!("Method,Time{}\n", ",x".repeat(1100)), "line 1: there are more columns than the limit"),
    ] {
        let error = alone(&text).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_row_of_totals_is_not_a_dispatch() {
    let report = report(&alone(&format!("{CSV}Total,,,,,,1250.1597\n")).unwrap());
    assert_eq!((report.totals.dispatches, has(&report, Code::RowsSkipped)), (3, true));
}

#[test]
fn a_file_of_another_command_is_not_joined() {
    let read = |path: &Path, _| {
        Ok(fs::read_to_string(path).unwrap().replace("#ApplicationArgs=--size 64", "#ApplicationArgs=--size 8"))
    };
    let report = report(&open(Path::new("tests/files/run.atp"), &read).unwrap());
    assert!(has(&report, Code::FileNotJoined) && report.kernels[0].measured.counters.is_empty());
}

#[test]
fn a_cut_file_gives_no_figure_that_the_whole_does_not() {
    for text in [ATP, CSV, OCCUPANCY] {
        let whole = report(&alone(text).unwrap());
        let mut dispatches = 0;
        for length in 0..text.len() {
            let Ok(trace) = alone(&text[..length]) else {
                assert_eq!(dispatches, 0, "{length}");
                continue;
            };
            let cut = report(&trace);
            dispatches = cut.totals.dispatches;
            for row in cut.kernels.iter().filter(|row| row.name != "(unknown kernel)") {
                let own = whole.kernels.iter().find(|own| own.name == row.name).unwrap();
                assert!([None, own.min_ns, own.max_ns].contains(&row.max_ns), "{length}: {row:?}");
                assert!([None, own.occupancy].contains(&row.occupancy), "{length}: {row:?}");
            }
            // A counter file does not say how many rows it has.
            let is_short = (cut.totals.kernel_ns, dispatches) != (whole.totals.kernel_ns, whole.totals.dispatches);
            assert!(!is_short || text == CSV || has(&cut, Code::FileCut) || has(&cut, Code::RowsSkipped), "{length}");
        }
        assert_eq!(dispatches, 3);
    }
}

#[test]
fn the_pages_add_up_the_trace_and_keep_names_as_text() {
    let text = ATP.replace(" blur ", " <script>b ");
    let (rules, _) = Rules::parse(["APITrace.APIRules.DeprecatedFunctionAnalyzer=False"].into_iter());
    let (pages, _) = pages::summaries(Path::new("alone"), &|_, _| Ok(text.clone()), &rules).unwrap();
    let page = |name: &str| &pages.iter().find(|page| page.name == name).unwrap().html;
    assert!(page("CLKernelSummary").contains("<td>&lt;script&gt;b</td><td>gfx900</td><td>2</td><td>0.07000</td>"));
    assert!(page("CLContextSummary").contains("<td>Total</td><td>1</td><td>1</td><td>1</td><td>3</td>"));
    let found =
        ["returns CL_INVALID", "leak detected", "write blocks", "smaller than", "too few", "Redundant", "deprecated"];
    assert_eq!(found.map(|words| page("CLBestPractices").matches(words).count()), [2, 7, 1, 2, 1, 2, 0]);
}

#[test]
fn the_tables_that_are_written_have_the_occupancy_and_amds_units() {
    let read = |path: &Path, _| Ok(fs::read_to_string(path).unwrap().replace("FetchSize", "dram_read_bytes"));
    let trace = open(Path::new("tests/files/run.csv"), &read).unwrap();
    let (source, mut files) = (report(&trace), [Vec::new(), Vec::new()]);
    let dispatches = Dispatches::of(&trace, &source, &Wanted { kernels: ["blur".to_owned()].into(), most: 9 });
    let options = CounterOptions { session: Session::default(), separator: '|', has_time: true, counters: [].into() };
    CounterFile::of(&dispatches, &options).write(&mut files[0]).unwrap();
    OccupancyFile::of(&dispatches, ';').write(&mut files[1]).unwrap();

    let [counted, occupied] =
        files.map(|file| report(&alone(&String::from_utf8(file).unwrap()).unwrap()).kernels.remove(0));
    let means = ["Wavefronts", "FetchSize"].map(|name| counted.measured.counters[name].unwrap().as_f64());
    assert_eq!((&*counted.device, counted.total_ns, means), ("gfx900", Some(1_250_154_450), [128.0, 0.505]));
    assert_eq!(
        (occupied.count, occupied.occupancy, occupied.resources.limited_by),
        (2, Some(0.2), Some(Limiter::LocalMemory))
    );
}

/// As a spreadsheet might save a table.
fn saved(text: &str, separator: char, has_commas: bool, is_quoted: bool, extra: &[bool; 5]) -> String {
    let [has_title, has_trail, has_gaps, repeats_names, is_crlf] = *extra;
    let cell = |cell: &str| {
        let cell =
            if has_commas && cell.trim().parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell.to_owned() };
        if is_quoted || cell.contains(separator) { format!("\"{cell}\"") } else { format!(" {cell} ") }
    };
    let row = |line: &str| Vec::from_iter(line.split(',').map(cell)).join(&separator.to_string());
    let names = text.lines().find(|line| !line.starts_with('#')).unwrap();
    let title = has_title.then_some("Results, second run");
    let lines = title.into_iter().chain(text.lines()).flat_map(|line| {
        [Some(line), has_gaps.then_some(",,"), (repeats_names && !line.starts_with(['#', 'R'])).then_some(names)]
    });
    let ending = format!("{}{}", if has_trail { separator } else { ' ' }, if is_crlf { "\r\n" } else { "\n" });
    lines.flatten().map(|line| row(line).trim_end_matches(' ').to_owned() + ending.trim_start_matches(' ')).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_table_from_a_spreadsheet_gives_the_same_figures(
        text in select(&[CSV, OCCUPANCY][..]),
        separator in select(&[',', ';', '\t'][..]),
        (has_commas, is_quoted, extra) in any::<(bool, bool, [bool; 5])>(),
    ) {
        let read = report(&alone(&saved(text, separator, has_commas, is_quoted, &extra)).unwrap());
        prop_assert_eq!(figures(&read), figures(&report(&alone(text).unwrap())));
        prop_assert!(!has(&read, Code::RowsSkipped) && !has(&read, Code::FileCut));
    }

    #[test]
    fn a_damaged_file_is_refused_or_else_survives_an_export(
        text in select(&[ATP, ATP, CSV, OCCUPANCY, MARKERS][..]),
        edits in prop::collection::vec(
            (any::<Index>(), 0..12_usize, select(&["", "0", "\n", ";", ",", "\"", "(", "é", "-", "99999999999", "18446744073709551615"][..])),
            1..6,
        ),
    ) {
        let mut characters: Vec<char> = text.chars().collect();
        for (at, removed, added) in edits {
            let at = at.index(characters.len());
            characters.splice(at..characters.len().min(at + removed), added.chars());
        }
        let text = String::from_iter(characters);
        _ = pages::summaries(Path::new("alone"), &|_, _| Ok(text.clone()), &Rules::default());
        let Ok(trace) = alone(&text) else { return Ok(()) };
        let (before, mut exported) = (report(&trace), Vec::new());
        prop_assert!(!has(&before, Code::TraceDamaged));
        export(&trace, &mut exported, &|_| ()).unwrap();
        let after = report(&alone(&String::from_utf8(exported).unwrap()).unwrap());
        let totals = |Report { totals, .. }: Report| (totals.calls, totals.commands, totals.dispatches, totals.kernel_ns);
        prop_assert_eq!(totals(after), totals(before));
    }
}
