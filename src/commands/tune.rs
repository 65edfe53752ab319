use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clscope_analysis::SCHEMA;
use clscope_os::Signals;
use clscope_postprocess::{TuneOrder, Tuned, tune};
use clscope_tune::{Define, Formulas};
use serde_json::{Value, json};

use super::options::{WhichCapture, parse_assignment, parse_duration, parse_tolerance};
use crate::status;
use crate::text::{self, Page, ProgressBar};

const AFTER_HELP: &str = "\
It tries the local size, build options and edits of the source. Ctrl-C stops it, and gives the best so far.

Examples:
  clscope record --capture blur -- ./app
  clscope tune app.clscope --patch blur.patch
  clscope tune app.clscope --tolerance 1e-5 --budget 3min
  clscope tune app.clscope --define TILE=8,16,32 --define WORK=1,2,4 --local TILE,TILE --global global0/WORK,global1";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A folder that `clscope record --capture` wrote
    trace: PathBuf,
    #[command(flatten)]
    capture: WhichCapture,
    /// Accept variants in whose output no element's relative error is greater, such as 1e-5 [default: the same bits]
    #[arg(long, value_name = "RELATIVE", default_value_t = 0.0, hide_default_value = true, value_parser = parse_tolerance)]
    tolerance: f64,
    /// How long to go on for
    #[arg(long, value_name = "TIME", default_value = "1min", value_parser = parse_duration)]
    budget: Duration,
    /// Write the edits to this file, as a patch
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// The file that holds the kernel's source, if clscope does not find it
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Run a capture that someone else recorded. Its kernel is code, like any program's
    #[arg(long)]
    trust: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    macros: Macros,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The kernel's macros")]
struct Macros {
    /// Try these values of a macro. How the launch's sizes depend on it is found by trial
    #[arg(long, value_name = "NAME=A,B,C", value_parser = parse_define)]
    define: Vec<Define>,
    /// The local size, as expressions in the macros and the captured sizes, global0 to local2
    #[arg(long, value_name = "X,Y", value_delimiter = ',', requires = "define")]
    local: Option<Vec<String>>,
    /// The global size, likewise. It is rounded up to whole groups
    #[arg(long, value_name = "X,Y", value_delimiter = ',', requires = "define")]
    global: Option<Vec<String>>,
    /// A scalar argument, or the bytes of a __local one, likewise
    #[arg(long = "arg", value_name = "NAME=EXPRESSION", value_parser = parse_assignment, requires = "define")]
    arguments: Vec<(String, String)>,
    /// Try only the values for which this holds, such as 'X * Y <= 1024'
    #[arg(long, value_name = "EXPRESSION", requires = "define")]
    only_if: Vec<String>,
}

fn parse_define(text: &str) -> Result<Define> {
    let (name, values) = parse_assignment(text)?;
    let is_name = name.starts_with(|it: char| !it.is_ascii_digit())
        && name.chars().all(|it| it == '_' || it.is_ascii_alphanumeric());
    ensure!(is_name, "{name:?} is not a macro's name");
    let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
    // A value goes into the build options, where a space or a quote would start another.
    let is_plain =
        |value: &String| !value.is_empty() && value.chars().all(|it| it.is_ascii_graphic() && !"\"'\\".contains(it));
    ensure!(values.iter().all(is_plain), "expected values such as 8,16,32, with no spaces or quotes in them");
    Ok(Define { name, values })
}

pub fn run(args: Args) -> Result<u8> {
    let Macros { define: defines, local, global, arguments, only_if: conditions } = args.macros;
    ensure!(!args.budget.is_zero(), "--budget must be more than 0");
    for (place, Define { name, .. }) in defines.iter().enumerate() {
        ensure!(
            defines[..place].iter().all(|other| other.name != *name),
            "--define names {name} twice; give all its values at once"
        );
    }
    args.patch.as_deref().map(check_replaceable).transpose()?;
    let file = args
        .file
        .map(|file| file.canonicalize().with_context(|| format!("cannot read {}", file.display())))
        .transpose()?;
    let trace = crate::traces::open(&args.trace)?;
    let (filter, formulas) = (args.capture.filter(), Formulas { global, local, arguments, conditions });
    let order = TuneOrder {
        filter,
        is_trusted: args.trust,
        defines,
        formulas,
        tolerance: args.tolerance,
        budget: args.budget,
        file,
    };

    let (signals, bar, was_interrupted) = (Signals::block(), ProgressBar::new("tuning"), Cell::new(false));
    let tuned = tune(&trace, order, &|spent| {
        bar.show(spent.min(1.0));
        was_interrupted.set(was_interrupted.get() || signals.interrupted());
        was_interrupted.get()
    });
    drop((signals, bar));
    let tuned = match tuned {
        Err(_) if was_interrupted.get() => return Ok(status::INTERRUPTED),
        tuned => tuned?,
    };

    if let Err(error) = tuned.store_in(&trace) {
        text::tell(&format!("The result cannot be kept in the trace, so the viewer will lack it: {error}"));
    }
    // If the file cannot be written, the result is still shown.
    let written = args.patch.as_deref().zip(tuned.patch.as_ref()).map(|(file, patch)| {
        std::fs::write(file, &patch.diff).map(|()| file).with_context(|| format!("cannot write {}", file.display()))
    });
    let file = written.as_ref().and_then(|written| written.as_ref().ok().copied());
    if args.json {
        text::write_json(&mut io::stdout(), &as_json(&tuned, args.tolerance, file))?;
    } else {
        let mut page = Page::for_stdout();
        text::tune::render(&mut page, &tuned, file);
        page.print()?;
    }
    written.transpose()?;
    Ok(if was_interrupted.get() { status::INTERRUPTED } else { status::SUCCESS })
}

/// A slip of the shell's completion must not cost the user a source file.
fn check_replaceable(file: &Path) -> Result<()> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        !file.is_dir() && folder.is_none_or(Path::is_dir),
        "cannot write {}: it is a folder, or lies in none",
        file.display()
    );
    let mut start = Vec::new();
    if file.is_file() {
        std::fs::File::open(file)?.take(4).read_to_end(&mut start)?;
    }
    ensure!(start.is_empty() || start == b"--- ", "{} exists, and is not a patch; choose another name", file.display());
    Ok(())
}

fn as_json(Tuned { capture, outcome, patch }: &Tuned, tolerance: f64, file: Option<&Path>) -> Value {
    let mut json = json!({
        "schema": SCHEMA,
        "kernel": capture.kernel,
        "display_name": capture.readable_name(),
        "build": capture.build,
        "dispatch": capture.dispatch.number,
        "device": capture.device.label,
        "tolerance": tolerance,
    });
    let found = json!(outcome).as_object().cloned().unwrap_or_default();
    found.into_iter().filter(|(key, _)| key != "source").for_each(|(key, value)| json[key] = value);
    for (index, kept) in outcome.changes.iter().enumerate() {
        let (file, lines) = text::tune::place(kept, patch.as_ref());
        (json["changes"][index]["file"], json["changes"][index]["lines"]) = (json!(file), json!(lines));
    }
    json["patch"] = json!(patch.as_ref().map(|patch| {
        let [file, folder] = [file, patch.folder.as_deref()].map(|path| path.map(Path::to_string_lossy));
        json!({ "file": file, "folder": folder, "diff": String::from_utf8_lossy(&patch.diff) })
    }));
    json
}
