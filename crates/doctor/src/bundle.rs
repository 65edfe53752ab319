//! One archive for a bug report. Unless asked, it holds no kernel source, and no variable that is
//! not OpenCL's.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clscope_analysis::Report;
use clscope_format::layout;
use clscope_format::problem::Code;
use clscope_model::launcher_folders;
use clscope_os::Environment;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::Checkup;

const TOP_FOLDER: &str = "clscope-bundle";
/// The problems that quote the compiler, or a call's arguments, and so the source.
const QUOTE_SOURCE: [Code; 4] = [Code::BuildFailed, Code::CallFailed, Code::Crashed, Code::UnfinishedCalls];

pub struct Contents<'a> {
    pub checkup: &'a Checkup,
    pub report: Option<&'a Report>,
    pub trace: &'a Path,
    pub with_source: bool,
    /// The whole environment, if that was asked for.
    pub environment: Option<&'a Environment>,
}

#[derive(Serialize)]
pub struct Listing {
    pub path: String,
    pub files: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub bytes: u64,
    pub holds: &'static str,
}

pub struct Destination {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Destination {
    /// Reserves the bundle's path, so that a bad one fails before the checks. Replaces only an earlier bundle.
    pub fn claim(path: &Path) -> Result<Self> {
        let claim = || {
            ensure!(
                path.metadata().map_or(true, |file| file.is_file() && (file.len() == 0 || is_bundle(path))),
                "it exists, and is not a bundle"
            );
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            Ok(Self { path: path.to_owned(), draft: NamedTempFile::new_in(folder)? })
        };
        claim().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(self, contents: &Contents<'_>) -> Result<Listing> {
        let mut archive =
            Archive { tar: tar::Builder::new(GzEncoder::new(self.draft, Compression::default())), files: Vec::new() };
        let written =
            archive.fill(contents).and_then(|()| Ok(archive.tar.into_inner()?.finish()?.persist(&self.path)?));
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(Listing { path: self.path.display().to_string(), files: archive.files })
    }
}

fn is_bundle(path: &Path) -> bool {
    let mut start = [0; TOP_FOLDER.len()];
    fs::File::open(path).and_then(|file| flate2::read::GzDecoder::new(file).read_exact(&mut start)).is_ok()
        && start == TOP_FOLDER.as_bytes()
}

struct Archive {
    tar: tar::Builder<GzEncoder<NamedTempFile>>,
    files: Vec<Entry>,
}

impl Archive {
    fn fill(&mut self, contents: &Contents<'_>) -> Result<()> {
        let json = |mut value: Value| {
            if !contents.with_source {
                withhold_source(&mut value);
            }
            serde_json::to_vec_pretty(&value)
        };
        self.add(
            "doctor.json",
            "the checks, with OpenCL's variables and the command line",
            &json(serde_json::to_value(contents.checkup)?)?,
        )?;
        if let Some(report) = contents.report {
            self.add(
                "report.json",
                "the program's report, with its kernels' names",
                &json(serde_json::to_value(report)?)?,
            )?;
        }
        if let Some(environment) = contents.environment {
            let lines = environment.entries().map(|(name, value)| format!("{}={}\n", name.display(), value.display()));
            self.add("environment.txt", "EVERY environment variable", lines.collect::<String>().as_bytes())?;
        }
        for launcher in launcher_folders(contents.trace).unwrap_or_default() {
            self.add(layout::DIAGNOSTICS, "clscope's own log", &fs::read(launcher.join(layout::DIAGNOSTICS))?)?;
            for file in fs::read_dir(&launcher)?.filter(|_| contents.with_source) {
                let path = file?.path();
                let name = Path::new("program.clscope").join(path.strip_prefix(contents.trace)?);
                self.tar.append_path_with_name(&path, Path::new(TOP_FOLDER).join(&name))?;
                self.files.push(Entry {
                    name: name.display().to_string(),
                    bytes: path.metadata()?.len(),
                    holds: "the trace, WITH kernel source",
                });
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, holds: &'static str, bytes: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(std::time::SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        self.tar.append_data(&mut header, Path::new(TOP_FOLDER).join(name), bytes)?;
        self.files.push(Entry { name: name.to_owned(), bytes: bytes.len() as u64, holds });
        Ok(())
    }
}

/// Removes whatever may quote kernel source. Build options count too: whole functions arrive by `-D`.
fn withhold_source(document: &mut Value) {
    fn rows<'a>(document: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
        document.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
    }
    rows(document, "builds").for_each(|build| build["options"] = Value::Null);
    for problem in rows(document, "problems") {
        if QUOTE_SOURCE.iter().any(|code| problem["code"] == code.as_str()) {
            problem["evidence"] = ["withheld, since it may quote kernel source"].into();
        }
    }
}
