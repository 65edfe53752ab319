//! One Parquet file, written a group of rows at a time.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::tables::schema::{Cell, Column, Kind};

/// The size of a row group, roughly. The writer keeps a few kilobytes for each group.
const GROUP_BYTES: usize = 32 << 20;

pub struct ParquetFile {
    writer: SerializedFileWriter<File>,
    columns: Vec<Values>,
    held_bytes: usize,
}

/// One column's values in the current row group. Only the list of the column's type is used.
struct Values {
    kind: Kind,
    /// For each row, 0 if it is null and otherwise 1.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl ParquetFile {
    pub fn new(file: File, name: &str, columns: &[Column]) -> Result<Self> {
        let schema = Type::group_type_builder(name).with_fields(columns.iter().map(field).collect::<Result<_>>()?);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let writer = SerializedFileWriter::new(file, Arc::new(schema.build()?), Arc::new(properties.build()))?;
        Ok(Self { writer, columns: columns.iter().map(|column| Values::new(column.kind)).collect(), held_bytes: 0 })
    }

    pub fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        for (values, cell) in self.columns.iter_mut().zip(cells) {
            values.levels.push((*cell != Cell::Null).into());
            self.held_bytes += size_of::<i64>();
            match *cell {
                Cell::Null => {}
                Cell::Integer(number) => values.integers.push(number),
                Cell::Real(number) => values.reals.push(number),
                Cell::Flag(flag) => values.flags.push(flag),
                Cell::Text(text) => {
                    values.texts.push(text.into());
                    self.held_bytes += size_of::<ByteArray>() + text.len();
                }
            }
        }
        if self.held_bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        if self.held_bytes > 0 {
            self.write_group()?;
        }
        self.writer.close().map(drop)
    }

    fn write_group(&mut self) -> Result<()> {
        let (mut group, mut columns) = (self.writer.next_row_group()?, self.columns.iter_mut());
        while let (Some(values), Some(mut column)) = (columns.next(), group.next_column()?) {
            let levels = Some(&values.levels[..]);
            match values.kind {
                Kind::Integer => column.typed::<Int64Type>().write_batch(&values.integers, levels, None),
                Kind::Real => column.typed::<DoubleType>().write_batch(&values.reals, levels, None),
                Kind::Flag => column.typed::<BoolType>().write_batch(&values.flags, levels, None),
                Kind::Text => column.typed::<ByteArrayType>().write_batch(&values.texts, levels, None),
            }?;
            column.close()?;
            *values = Values::new(values.kind);
        }
        self.held_bytes = 0;
        group.close().map(drop)
    }
}

impl Values {
    fn new(kind: Kind) -> Self {
        let (levels, integers, reals, flags, texts) = Default::default();
        Self { kind, levels, integers, reals, flags, texts }
    }
}

fn field(column: &Column) -> Result<Arc<Type>> {
    let (physical, logical) = match column.kind {
        Kind::Integer => (Physical::INT64, None),
        Kind::Real => (Physical::DOUBLE, None),
        Kind::Flag => (Physical::BOOLEAN, None),
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let field = Type::primitive_type_builder(column.name, physical).with_logical_type(logical);
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}
