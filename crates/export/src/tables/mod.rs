//! The same tables, for SQLite, Parquet and CSV.

pub mod csv;
#[cfg(feature = "parquet")]
pub mod parquet;
mod rows;
mod schema;
#[cfg(feature = "sqlite")]
pub mod sqlite;

use std::io;

use schema::Cell;
pub use schema::Table;

/// A format's writer. It takes rows, of any table at any time.
trait Sink {
    fn wants(&self, _: Table) -> bool {
        true
    }

    fn row(&mut self, table: Table, cells: &[Cell<'_>]) -> io::Result<()>;
}
