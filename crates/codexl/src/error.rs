use std::path::PathBuf;

use clscope_format::problem::Code;
use clscope_model::{Problem, count_of};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{} is not a clscope trace, which is a folder that `clscope record` wrote, nor an .atp, .csv, .occupancy or \
         marker file of AMD's profiler: it has no section, and no column Method or Kernel Name", .0.display()
    )]
    NotAmds(PathBuf),
}

/// Why a file cannot be read at all.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct BadLine {
    pub line: usize,
    pub cause: String,
}

/// What was wrong with a file that could be read all the same.
#[derive(Debug, Default)]
pub struct Faults {
    cut: Option<String>,
    skipped: u64,
    examples: Vec<String>,
}

impl Faults {
    pub fn cut(&mut self, evidence: String) {
        self.cut.get_or_insert(evidence);
    }

    pub fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// The first thing that was wrong, as the end of a sentence.
    pub fn first(&self) -> String {
        self.examples.first().or(self.cut.as_ref()).map(|fault| format!(" ({fault})")).unwrap_or_default()
    }

    pub fn skip(&mut self, line: usize, cause: &str) {
        const SHOWN: u64 = 8;
        self.skipped += 1;
        self.examples.extend((self.skipped <= SHOWN).then(|| format!("line {line}: {cause}")));
    }

    pub fn problems(&self, file: &str) -> impl Iterator<Item = Problem> + use<> {
        let cut = self.cut.clone().map(|evidence| {
            let message = format!("{file} is cut short. The figures cover only what it has.");
            Problem::warning(Code::FileCut, message, "If it was copied, copy it again.").with_evidence([evidence])
        });
        let skipped = (self.skipped > 0).then(|| {
            let message =
                format!("{} of {file} could not be used, in whole or in part.", count_of(self.skipped, "row"));
            Problem::warning(Code::RowsSkipped, message, "If they matter, mend those lines.")
                .with_evidence(self.examples.clone())
        });
        cut.into_iter().chain(skipped)
    }
}
