//! Opens one of AMD's files as a trace, joined with those of the same name beside it.
//!
//! The profiler ran the program once for its trace and again for its counters. So times come from one file alone,
//! and the others add what they say of each kernel.

mod from_atp;
mod from_tables;
mod recorder;
mod stated;
mod stream;

use std::path::{Path, PathBuf};

use clscope_format::problem::Code;
use clscope_model::import::Coverage;
use clscope_model::{Problem, Trace, count_of};
use recorder::Recorder;
use stated::Stated;

use crate::atp::{Atp, Section};
use crate::error::{BadLine, Faults, ReadError};
use crate::header::Header;
use crate::lines;
use crate::table::{counters, occupancy};

const LARGEST_TRACE: u64 = 2048 << 20;
const LARGEST_TABLE: u64 = 256 << 20;
const ENDINGS: [&str; 6] = ["atp", "csv", "occupancy", "clperfmarker", "amdtperfmarker", "st"];

/// Reads a file as UTF-8, unless it has more bytes than the limit.
pub type ReadText<'a> = &'a dyn Fn(&Path, u64) -> Result<String, String>;

/// The kinds of file, in order of how much each can say of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Trace,
    Counters,
    Occupancy,
    /// Markers or stacks, without the calls.
    Sections,
}

pub struct File {
    path: PathBuf,
    pub name: String,
    pub kind: Kind,
    pub text: String,
}

impl File {
    /// Reads a file, and tells its kind by what it holds, whatever its name.
    pub fn read(path: &Path, read: ReadText<'_>) -> Result<Self, ReadError> {
        let is_trace = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("atp"));
        let text = read(path, if is_trace { LARGEST_TRACE } else { LARGEST_TABLE });
        let text = text.map_err(|cause| ReadError::Unreadable { path: path.to_owned(), cause })?;
        let kind = lines::of(&text).find_map(|line| match Section::begun_by(&line.whole()) {
            Some(Section::Calls | Section::Times) => Some(Kind::Trace),
            Some(Section::Stacks | Section::Markers) => Some(Kind::Sections),
            Some(Section::Other) => None,
            None if line.whole().starts_with("TraceFileVersion") => Some(Kind::Trace),
            None if counters::KIND.columns_in(line.text).is_some() => Some(Kind::Counters),
            None => occupancy::KIND.columns_in(line.text).map(|_| Kind::Occupancy),
        });
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match kind {
            Some(kind) => Ok(Self { path: path.to_owned(), name, kind, text }),
            None if text.trim().is_empty() => {
                Err(ReadError::Unreadable { path: path.to_owned(), cause: "it is empty".to_owned() })
            }
            None if text.contains("ProfilerVersion") => Err(ReadError::Unreadable {
                path: path.to_owned(),
                cause: "it has the profiler's header, but no section, and no column Method or Kernel Name".to_owned(),
            }),
            None => Err(ReadError::NotAmds(path.to_owned())),
        }
    }

    pub fn unreadable(&self, cause: impl ToString) -> ReadError {
        ReadError::Unreadable { path: self.path.clone(), cause: cause.to_string() }
    }

    /// The program, with its arguments, that the first lines name.
    fn command(&self) -> Vec<String> {
        const HEADER_LINES: usize = 32;
        let mut header = Header::default();
        lines::of(&self.text)
            .take(HEADER_LINES)
            .for_each(|line| header.add(line.whole().trim_start_matches(['#', ' '])));
        header.command()
    }
}

fn not_joined(why: impl std::fmt::Display) -> Problem {
    Problem::warning(
        Code::FileNotJoined,
        format!("A file beside it is left out: {why}."),
        "If it belongs to another run, give it another name.",
    )
}

/// Reads a file and those that go with it. The one that gives the times comes first.
fn gather(path: &Path, read: ReadText<'_>, problems: &mut Vec<Problem>) -> Result<Vec<File>, ReadError> {
    let mut files = vec![File::read(path, read)?];
    let (own_kind, command) = (files[0].kind, files[0].command());
    // Commas and spaces may have been a spreadsheet's work.
    let letters = |command: &[String]| command.concat().replace(|c: char| !c.is_alphanumeric(), "");
    let endings = if own_kind == Kind::Counters { &["occupancy"][..] } else { &ENDINGS };
    for other in
        endings.iter().map(|ending| path.with_extension(ending)).filter(|other| other != path && other.is_file())
    {
        match File::read(&other, read) {
            Ok(file) if file.kind == own_kind => {}
            Ok(file)
                if !command.is_empty()
                    && !file.command().is_empty()
                    && letters(&file.command()) != letters(&command) =>
            {
                problems.push(
                    not_joined(format!("{} is of another command", file.name))
                        .with_evidence([file.command().join(" ")]),
                );
            }
            Ok(file) => files.push(file),
            Err(ReadError::NotAmds(_)) => {}
            Err(error) => problems.push(not_joined(error)),
        }
    }
    if own_kind > Kind::Counters {
        files.sort_by_key(|file| file.kind);
    }
    if own_kind == Kind::Sections && files[0].kind != Kind::Trace {
        files.retain(|file| file.kind == Kind::Sections);
    }
    // Another run's calls and markers have no place among a table's rows.
    if matches!(files[0].kind, Kind::Counters | Kind::Occupancy) {
        files.retain(|file| matches!(file.kind, Kind::Counters | Kind::Occupancy));
    }
    Ok(files)
}

pub fn open(path: &Path, read: ReadText<'_>) -> Result<Trace, ReadError> {
    let mut problems = Vec::new();
    let files = gather(path, read, &mut problems)?;
    let (main, mut stated, mut faults) = (&files[0], Stated::default(), Faults::default());
    let mut names = vec![main.name.clone()];
    let (recorder, header, has_calls) = if let Kind::Trace | Kind::Sections = main.kind {
        let mut atp = Atp::default();
        atp.read(&main.text, &mut faults);
        // clscope's traces hold all their sections, so any file beside one is a copy, or an earlier run's.
        let is_whole = atp.header.is_clscopes();
        for file in files[1..].iter().filter(|file| file.kind == Kind::Sections && !is_whole) {
            let mut faults = Faults::default();
            atp.read(&file.text, &mut faults);
            problems.extend(faults.problems(&file.name));
            names.push(file.name.clone());
        }
        atp.pair_rows(&mut faults);
        let recorder = from_atp::record(&atp, &mut faults).map_err(|bad| main.unreadable(bad))?;
        problems.extend(atp.has_other_sections.then(|| {
            let message = format!("{} has sections that are not about OpenCL, which are left out.", main.name);
            Problem::note(Code::RowsSkipped, message, "clscope does not read HSA's traces.")
        }));
        let has_calls = atp.has_calls();
        (recorder, atp.header, has_calls)
    } else {
        let mut recorder = Recorder::untimed();
        let header = from_tables::read(main, Some(&mut recorder), &mut stated, &mut faults);
        (recorder, header.map_err(|bad| main.unreadable(bad))?, false)
    };
    if recorder.is_empty() {
        return Err(
            main.unreadable(format!("it has no whole row of OpenCL calls, dispatches or markers{}", faults.first()))
        );
    }
    problems.extend(faults.problems(&main.name));

    for file in files[1..].iter().filter(|file| matches!(file.kind, Kind::Counters | Kind::Occupancy)) {
        match join(file, &mut stated) {
            Ok(faults) => {
                problems.extend(faults.problems(&file.name));
                names.push(file.name.clone());
            }
            Err(bad) => problems.push(not_joined(file.unreadable(bad))),
        }
    }
    let (kernels, dispatches, unmatched) = stated.finish(&recorder.launched, &mut problems);
    problems.extend((!unmatched.is_empty()).then(|| {
        not_joined(format!("what it says of {} that {} lacks", count_of(unmatched.len() as u64, "kernel"), main.name))
            .with_evidence(unmatched.into_iter().take(8))
    }));
    let coverage = Coverage { files: names, has_calls, has_timeline: recorder.has_timeline() };
    problems.extend(notes(&coverage, &recorder));
    Ok(recorder.finish(&header, coverage, kernels, dispatches, problems))
}

/// Adds all that a file states, or on an error nothing.
fn join(file: &File, stated: &mut Stated) -> Result<Faults, BadLine> {
    let (mut own, mut faults) = (Stated::default(), Faults::default());
    from_tables::read(file, None, &mut own, &mut faults)?;
    stated.absorb(own);
    Ok(faults)
}

/// Notes on what AMD's files never have, and what these happen to lack.
fn notes(coverage: &Coverage, recorder: &Recorder) -> Vec<Problem> {
    let tally = &recorder.tally;
    let lacks = [
        (
            true,
            "no exit status, kernel source or line costs; a process's or thread's id is 0 where they give none"
                .to_owned(),
        ),
        (!coverage.has_calls, "no API calls or memory objects: only the enqueues' sizes are real".to_owned()),
        (
            !coverage.has_timeline,
            "no start times: commands are laid end to end, and there is no wall time, critical path or advice"
                .to_owned(),
        ),
        (
            coverage.has_timeline && tally.untimed_calls > 0,
            format!("no times for {}, placed after the rest", count_of(tally.untimed_calls, "call")),
        ),
        (
            tally.folded_rows > 0,
            format!(
                "no separate times for {}, which are folded into {}",
                count_of(tally.folded_calls, "repeated call"),
                count_of(tally.folded_rows, "row")
            ),
        ),
        (
            tally.unknown_errors > 0,
            format!(
                "no error code for {}, shown as {}",
                count_of(tally.unknown_errors, "failed call"),
                crate::atp::arguments::UNKNOWN_ERROR
            ),
        ),
    ];
    let message = format!("Read from {}. AMD's files say less than a recording does.", coverage.files.join(", "));
    let imported =
        Problem::note(Code::Imported, message, "For the rest, record the program: clscope record -- PROGRAM")
            .with_evidence(lacks.into_iter().filter_map(|(applies, lack)| applies.then_some(lack)));
    let untimed = (tally.untimed_commands > 0).then(|| {
        let message =
            format!("{} has no device time for {}.", coverage.files[0], count_of(tally.untimed_commands, "command"));
        Problem::note(
            Code::UntimedCommands,
            message,
            "An .atp has them for commands that finished, and a .csv has kernels' times.",
        )
    });
    [imported].into_iter().chain(untimed).collect()
}
