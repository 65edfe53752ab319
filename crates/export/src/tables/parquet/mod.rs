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
/// The file that names the run that the folder holds. Readers pass over names that start with an underscore.
const RUN_FILE: &str = "_run";
/// The rank of a run that has none, which readers take for null.
const NO_RANK: &str = "__HIVE_DEFAULT_PARTITION__";

/// Writes the tables. A trace of some ranks joins those that the folder has. A whole one replaces them.
pub fn write(
    trace: Trace,
    problems: &[Problem],
    folder: &Path,
    draft: &mut Draft,
    progress: Progress<'_>,
) -> io::Result<()> {
    let (run_id, is_selection) = (trace.launchers[0].manifest.run_id.clone(), trace.is_selection);
    let earlier_run = fs::read_to_string(folder.join(RUN_FILE)).ok();
    if is_selection && earlier_run.as_ref().is_some_and(|earlier| *earlier != run_id) {
        return Err(io::Error::other("it holds another run's ranks; remove it, or name another folder"));
    }
    fs::write(draft.stage(&folder.join(RUN_FILE))?, run_id)?;

    let mut dataset = Dataset { folder, draft, written: BTreeSet::new() };
    // One rank at a time, so that only one set of files is open.
    let parts = trace.into_ranks();
    let owns_problems = |rank: &Option<u32>| parts.len() == 1 || rank.is_none();
    for (done, (rank, part)) in parts.iter().enumerate() {
        let progress = |of_part| progress((done as f64 + of_part) / parts.len() as f64);
        dataset.add(*rank, Table::ALL, part, if owns_problems(rank) { problems } else { &[] }, &progress)?;
    }
    if !parts.keys().any(owns_problems) {
        dataset.add(None, &[Table::Problems], &Trace::default(), problems, &|_| {})?;
    }
    if !is_selection && earlier_run.is_some() {
        dataset.remove_other_ranks();
    }
    Ok(())
}

struct Dataset<'a> {
    folder: &'a Path,
    draft: &'a mut Draft,
    written: BTreeSet<PathBuf>,
}

impl Dataset<'_> {
    fn add(
        &mut self,
        rank: Option<u32>,
        tables: &[Table],
        trace: &Trace,
        problems: &[Problem],
        progress: Progress<'_>,
    ) -> io::Result<()> {
        let partition = format!("rank={}", rank.map_or(NO_RANK.to_owned(), |rank| rank.to_string()));
        let mut files = Files(Table::ALL.iter().map(|_| None).collect());
        for &table in tables {
            let path = self.folder.join(table.name()).join(&partition).join(FILE);
            let file = ParquetFile::new(self.draft.create(&path)?, table.name(), &table.columns()[1..])?;
            files.0[table as usize] = Some(file);
            self.written.insert(path);
        }
        rows::write(trace, problems, &mut files, progress)?;
        Ok(files.0.into_iter().flatten().try_for_each(ParquetFile::finish)?)
    }

    /// Removes the ranks of an earlier export, which would otherwise be read with this one.
    fn remove_other_ranks(&mut self) {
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

/// The file of each table, once it has a row.
struct Files(Vec<Option<ParquetFile>>);

impl Sink for Files {
    fn row(&mut self, table: Table, cells: &[Cell<'_>]) -> io::Result<()> {
        Ok(self.0[table as usize].iter_mut().try_for_each(|file| file.row(&cells[1..]))?)
    }
}
