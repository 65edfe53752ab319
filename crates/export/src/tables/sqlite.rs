//! One database, with no indexes, which would take more than linear time to build.

use std::io;
use std::path::Path;

use clscope_analysis::SCHEMA;
use clscope_model::{Problem, Progress, Trace};
use rusqlite::types::{Assign, Null};
use rusqlite::{Connection, Statement, ToSql, params_from_iter};

use super::schema::Kind;
use super::{Cell, Sink, Table, rows};
use crate::Draft;

pub fn write(
    trace: &Trace,
    problems: &[Problem],
    path: &Path,
    draft: &mut Draft,
    progress: Progress<'_>,
) -> io::Result<()> {
    // SQLite would apply these leftovers of the old database to the new one.
    for ending in ["-wal", "-journal"] {
        let mut journal = path.as_os_str().to_owned();
        journal.push(ending);
        if std::fs::metadata(&journal).is_ok_and(|journal| journal.len() > 0) {
            return Err(io::Error::other(format!("{} shows that the database is in use", journal.display())));
        }
    }
    let connection = Connection::open(draft.stage(path)?).map_err(io::Error::other)?;
    let mut inserts = Inserts::begin(&connection).map_err(io::Error::other)?;
    rows::write(trace, problems, &mut inserts, progress)?;
    connection.execute_batch("COMMIT").map_err(io::Error::other)
}

/// The prepared `INSERT` of each table.
struct Inserts<'a>(Vec<Statement<'a>>);

impl<'a> Inserts<'a> {
    fn begin(connection: &'a Connection) -> rusqlite::Result<Self> {
        // A draft that fails is thrown away whole, so it needs no journal.
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA user_version = {SCHEMA}; BEGIN"
        ))?;
        let create = |table: &Table| {
            let columns = table.columns().iter().map(|column| format!("{} {}", column.name, type_name(column.kind)));
            let (name, columns) = (table.name(), Vec::from_iter(columns));
            connection.execute_batch(&format!("CREATE TABLE {name} ({})", columns.join(", ")))?;
            connection.prepare(&format!("INSERT INTO {name} VALUES ({})", vec!["?"; columns.len()].join(", ")))
        };
        Table::ALL.iter().map(create).collect::<Result<_, _>>().map(Self)
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer | Kind::Flag => "INTEGER",
        Kind::Real => "REAL",
        Kind::Text => "TEXT",
    }
}

impl Sink for Inserts<'_> {
    fn row(&mut self, table: Table, cells: &[Cell<'_>]) -> io::Result<()> {
        self.0[table as usize].execute(params_from_iter(cells)).map(drop).map_err(io::Error::other)
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(assign),
            Self::Integer(number) => number.to_sql(assign),
            Self::Real(number) => number.to_sql(assign),
            Self::Flag(flag) => flag.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}
