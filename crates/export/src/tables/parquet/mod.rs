//! `FOLDER/TABLE/rank=N/data.parquet`, the layout that Hive began. No two ranks share a file, so any number of
//! processes may write one folder at once.

mod file;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clscope_model::{Problem, Progress, Trace};
use file::ParquetFile;

use super::{Cell, Sink, Table, rows};
use crate::Draft;

const FILE: &str = "data.parquet";
/// Names the run that the folder holds. Readers pass over names that start with an underscore.
const RUN_FILE: &str = "_run";
/// What readers take for null.
const NO_RANK: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Dataset<'a> {
    folder: &'a Path,
    draft: &'a mut Draft,
    written: BTreeSet<PathBuf>,
}

impl<'a> Dataset<'a> {
    pub fn new(folder: &'a Path, draft: &'a mut Draft) -> Self {
        Self { folder, draft, written: BTreeSet::new() }
    }

    /// Fails if the folder holds another run, whose ranks would pass for this one's.
    pub fn check_run(&self, run_id: &str) -> io::Result<()> {
        match fs::read_to_string(self.folder.join(RUN_FILE)) {
            Ok(held) if held != run_id => Err(io::Error::other("it holds another run; remove it, or name another")),
            _ => Ok(()),
        }
    }

    pub fn name_run(&mut self, run_id: &str) -> io::Result<()> {
        fs::write(self.draft.stage(&self.folder.join(RUN_FILE))?, run_id)
    }

    /// `trace` holds that rank alone.
    pub fn add_rank(
        &mut self,
        rank: Option<u32>,
        trace: &Trace,
        problems: &[Problem],
        progress: Progress<'_>,
    ) -> io::Result<()> {
        let partition = format!("rank={}", rank.map_or(NO_RANK.to_owned(), |rank| rank.to_string()));
        let mut files = Files(Vec::new());
        for table in Table::ALL {
            let path = self.folder.join(table.name()).join(&partition).join(FILE);
            files.0.push(ParquetFile::new(self.draft.create(&path)?, table.name(), &table.columns()[1..])?);
            self.written.insert(path);
        }
        rows::write(trace, problems, &mut files, progress)?;
        Ok(files.0.into_iter().try_for_each(ParquetFile::finish)?)
    }

    /// Those of an earlier export, which would otherwise be read with this one.
    pub fn remove_other_ranks(&mut self) {
        if !self.folder.join(RUN_FILE).exists() {
            return;
        }
        let partitions = Table::ALL.iter().flat_map(|table| fs::read_dir(self.folder.join(table.name())));
        let partitions = partitions.flatten().flatten();
        for partition in partitions.filter(|entry| entry.file_name().to_string_lossy().starts_with("rank=")) {
            let file = partition.path().join(FILE);
            if file.is_file() && !self.written.contains(&file) {
                self.draft.remove(file);
            }
        }
    }
}

/// By table.
struct Files(Vec<ParquetFile>);

impl Sink for Files {
    fn row(&mut self, table: Table, cells: &[Cell<'_>]) -> io::Result<()> {
        Ok(self.0[table as usize].row(&cells[1..])?)
    }
}
