//! The tables and their columns. `docs/export.md` says what each means. Columns may be added, and none is removed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Real,
    Flag,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Flag(bool),
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
}

trait Field {
    const KIND: Kind;
    fn cell(&self) -> Cell<'_>;
}

macro_rules! fields {
    ($($type:ty: $kind:ident = |$value:ident| $inner:expr;)*) => {$(
        impl Field for $type {
            const KIND: Kind = Kind::$kind;
            fn cell(&self) -> Cell<'_> {
                let $value = self;
                $inner.map_or(Cell::Null, Cell::$kind)
            }
        }
    )*};
}

fields! {
    // Only a damaged trace has a number that does not fit.
    u64: Integer = |value| i64::try_from(*value).ok();
    u32: Integer = |value| Some(i64::from(*value));
    i32: Integer = |value| Some(i64::from(*value));
    f64: Real = |value| Some(*value).filter(|value| value.is_finite());
    bool: Flag = |value| Some(*value);
    &str: Text = |value| Some(*value);
    String: Text = |value| Some(value.as_str());
}

impl<T: Field> Field for Option<T> {
    const KIND: Kind = T::KIND;
    fn cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Null, T::cell)
    }
}

pub trait Row {
    const TABLE: Table;
    fn with_cells<T>(&self, take: impl FnOnce(&[Cell<'_>]) -> T) -> T;
}

macro_rules! tables {
    (<$life:lifetime> $($table:ident = $name:literal, $row:ident { $($column:ident: $type:ty,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Table { $($table),* }

        impl Table {
            pub const ALL: &[Self] = &[$(Self::$table),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$table => $name),* }
            }

            pub fn columns(self) -> &'static [Column] {
                match self { $(Self::$table => $row::COLUMNS),* }
            }
        }

        $(
            pub struct $row<$life> { $(pub $column: $type),* }

            impl<$life> $row<$life> {
                const COLUMNS: &'static [Column] = &[$(Column { name: stringify!($column), kind: <$type>::KIND }),*];
            }

            impl Row for $row<'_> {
                const TABLE: Table = Table::$table;
                fn with_cells<T>(&self, take: impl FnOnce(&[Cell<'_>]) -> T) -> T {
                    take(&[$(self.$column.cell()),*])
                }
            }
        )*
    };
}

// Each starts with `rank`, which Parquet keeps in a folder's name instead.
tables! { <'a>
    Calls = "calls", CallRow {
        rank: Option<u32>,
        process: u64,
        thread: u64,
        call_id: u64,
        name: &'a str,
        start_ns: u64,
        end_ns: Option<u64>,
        duration_ns: Option<u64>,
        result: Option<i32>,
        error: Option<String>,
        returned: Option<String>,
        kernel: Option<String>,
        build: Option<String>,
        site: Option<String>,
        range_name: Option<String>,
        args: String,
    }
    Commands = "commands", CommandRow {
        rank: Option<u32>,
        process: u64,
        call_id: u64,
        kind: &'a str,
        kernel: Option<&'a str>,
        build: Option<&'a str>,
        device: String,
        queue: u64,
        status: &'a str,
        error: Option<String>,
        queued_ns: Option<u64>,
        submit_ns: Option<u64>,
        start_ns: Option<u64>,
        end_ns: Option<u64>,
        duration_ns: Option<u64>,
        adjusted: Option<bool>,
        bytes: Option<u64>,
        global_size: Option<String>,
        local_size: Option<String>,
        range_name: Option<&'a str>,
        counters: Option<String>,
    }
    Lines = "lines", LineRow {
        rank: Option<u32>,
        kernel: &'a str,
        build: Option<&'a str>,
        device: &'a str,
        method: Option<&'a str>,
        estimated: bool,
        dispatch: Option<u64>,
        file: Option<&'a str>,
        line: Option<u32>,
        text: &'a str,
        share: Option<f64>,
        time_ns: Option<u64>,
        cycles: Option<u64>,
        samples: Option<u64>,
        executions: Option<u64>,
    }
    Ranges = "ranges", RangeRow {
        rank: Option<u32>,
        process: u64,
        thread: u64,
        name: &'a str,
        group_name: Option<&'a str>,
        parent_name: Option<&'a str>,
        depth: u64,
        start_ns: u64,
        end_ns: u64,
        duration_ns: u64,
        ended: bool,
    }
    Processes = "processes", ProcessRow {
        rank: Option<u32>,
        process: u64,
        parent: Option<u64>,
        host: Option<&'a str>,
        command: String,
        origin_unix_ns: Option<u64>,
    }
    Problems = "problems", ProblemRow {
        rank: Option<u32>,
        code: &'a str,
        severity: &'a str,
        message: &'a str,
        evidence: Option<String>,
        fix: &'a str,
    }
}
