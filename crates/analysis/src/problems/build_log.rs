//! A failed build, with the compiler's complaints set against the source.

use clscope_format::problem::Code;
use clscope_model::{Build, Problem, Run, Severity, clipped};

use crate::Report;

const BUILDS_SHOWN: usize = 5;
const LOG_LINES_SHOWN: usize = 20;
const LONGEST_LINE: usize = 240;

pub fn problems<'a>(report: &Report, run: &'a Run) -> impl Iterator<Item = Problem> + 'a {
    // Libraries try builds to see what the compiler accepts.
    let (severity, outcome) = match (report.run.failed(), report.totals.dispatches) {
        (true, _) => (Severity::Error, ""),
        (false, 0) => (Severity::Warning, ", and the program ran no kernel"),
        (false, _) => (Severity::Note, ", and the program went on without it"),
    };
    let failed = run.builds.iter().filter(|build| build.failed).count();
    run.builds.iter().filter(|build| build.failed).take(BUILDS_SHOWN).map(move |build| {
        let options = (!build.options.is_empty()).then(|| format!("options: {}", clip(&build.options)));
        let others = if failed > BUILDS_SHOWN { format!(" It is one of {failed} that failed.") } else { String::new() };
        let first_error = build.logs.iter().flat_map(|(_, log)| log.lines()).find(|line| line.contains("error"));
        let fix = match first_error {
            Some(error) if error.contains("file not found") => {
                "An #include is looked for from the working directory and -I folders: try --cwd, or add -I."
            }
            _ if build.source.as_deref().is_some_and(|source| source.trim().is_empty()) => {
                "The source is empty, so its file was probably not read: try --cwd."
            }
            _ => "Correct the source or the options.",
        };
        Problem::new(
            severity,
            Code::BuildFailed,
            format!("Build {} failed{outcome}.{others}", build.id),
            format!("{fix} `clscope builds TRACE {}` prints the whole source and log.", build.id),
        )
        .with_evidence(options)
        .with_evidence(evidence(build))
    })
}

fn evidence(build: &Build) -> Vec<String> {
    let Some((_, log)) = build.logs.first() else { return vec!["The compiler's log is empty.".to_owned()] };
    // A `#line` makes the compiler's numbers count something else.
    let source: Vec<_> =
        build.source.iter().filter(|source| !source.contains("#line")).flat_map(|source| source.lines()).collect();
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let first =
        lines.iter().position(|line| line.contains("error")).filter(|_| lines.len() > LOG_LINES_SHOWN).unwrap_or(0);

    let mut evidence = Vec::new();
    let mut lines = lines[first..].iter().copied().peekable();
    for _ in 0..LOG_LINES_SHOWN {
        let Some(line) = lines.next() else { break };
        let placed = Complaint::parse(line)
            .and_then(|complaint| Some((*source.get(complaint.line.checked_sub(1)?)?, complaint)));
        let Some((text, complaint)) = placed else {
            evidence.push(clip(line));
            continue;
        };
        // Some compilers quote the line themselves.
        if lines.next_if(|quoted| quoted.trim_end().ends_with(text.trim())).is_some() {
            lines.next_if(|marks| marks.contains('^'));
        }
        let indent = text.get(..complaint.column.saturating_sub(1)).filter(|before| before.len() < LONGEST_LINE);
        evidence.push(clip(&format!("line {}:{}: {}", complaint.line, complaint.column, complaint.text)));
        evidence.push(format!("{:5} | {}", complaint.line, clip(&text.replace('\t', " "))));
        evidence.extend(indent.map(|before| format!("      | {}^", " ".repeat(before.chars().count()))));
    }
    evidence.extend((lines.len() > 0).then(|| format!("and {} more lines", lines.len())));
    evidence
}

fn clip(line: &str) -> String {
    clipped(line, LONGEST_LINE)
}

/// A line of a log that points into the program's own source.
#[derive(Debug, PartialEq)]
struct Complaint {
    line: usize,
    column: usize,
    text: String,
}

impl Complaint {
    /// `FILE:LINE:COLUMN: error: TEXT`, or PoCL's `error: FILE:LINE:COLUMN: TEXT`.
    fn parse(log_line: &str) -> Option<Self> {
        let level = ["error: ", "warning: "].into_iter().find(|level| log_line.starts_with(level)).unwrap_or("");
        let (place, text) = log_line[level.len()..].split_once(": ")?;
        let mut parts = place.split(" <Spelling=").next()?.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        is_own_source(parts.next()?).then(|| Self { line, column, text: format!("{level}{text}") })
    }
}

/// Whether this is a name that drivers make up for the source, rather than that of a header.
fn is_own_source(file: &str) -> bool {
    let name = clscope_model::manifest::file_name(file);
    matches!(name, "<kernel>" | "<source>" | "<stdin>" | "input.cl" | "CompileSource")
        || name.starts_with("tempfile")
        || name.starts_with("OCL") && name.ends_with(".cl")
        || name.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_drivers_style_is_understood() {
        let expected = Complaint { line: 3, column: 12, text: "error: unknown name 'y'".to_owned() };
        for line in [
            "error: /home/a/.cache/pocl/kcache/tempfile_Ab12.cl:3:12: unknown name 'y'",
            "<kernel>:3:12: error: unknown name 'y'",
            "1:3:12: error: unknown name 'y'",
        ] {
            assert_eq!(Complaint::parse(line).as_ref(), Some(&expected), "{line}");
        }
    }

    #[test]
    fn a_headers_line_is_not_looked_up_in_the_source() {
        assert_eq!(Complaint::parse("error: ./common.h:3:12: unknown name 'y'"), None);
    }
}
