//! Arrays that grow side by side in one file, a page at a time.

use clscope_store::Sink;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The items in a page. It is small in tests, so that they cross many pages.
pub const PAGE: usize = if cfg!(test) { 8 } else { 2048 };

#[derive(Default, Serialize, Deserialize)]
pub struct Column {
    pub len: usize,
    pages: Vec<u64>,
}

impl Column {
    /// Zeros for an item that the file lacks, so a damaged index draws wrongly but does not panic.
    #[inline]
    pub fn get<T: FromBytes>(&self, file: &[u8], position: usize) -> T {
        let item = || {
            let page = file.get(usize::try_from(*self.pages.get(position / PAGE)?).ok()?..)?;
            Some(T::read_from_prefix(page.get(position % PAGE * size_of::<T>()..)?).ok()?.0)
        };
        item().unwrap_or_else(T::new_zeroed)
    }
}

#[derive(Default)]
pub struct ColumnWriter<T> {
    column: Column,
    page: Vec<T>,
}

impl<T: IntoBytes + Immutable> ColumnWriter<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.column.len
    }

    /// The items of the page that is being filled.
    #[inline]
    pub fn page(&self) -> &[T] {
        &self.page
    }

    #[inline]
    pub fn push(&mut self, item: T, sink: &Sink) {
        self.page.push(item);
        self.column.len += 1;
        if self.page.len() == PAGE {
            self.write_page(sink);
        }
    }

    fn write_page(&mut self, sink: &Sink) {
        self.column.pages.push(sink.append(&self.page).0);
        self.page.clear();
    }

    pub fn finish(mut self, sink: &Sink) -> Column {
        self.write_page(sink);
        self.column
    }
}
