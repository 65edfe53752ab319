//! Kernels' counters and what bounds them, as text.

use std::collections::BTreeMap;

use clscope_analysis::Report;
use clscope_analysis::summary::KernelRow;
use clscope_model::counters::{Metric, Source, Unit};

use super::marked::{Cell, cell, cells};
use super::sections::{Sections, more};
use super::units::{UNKNOWN, bytes, large_count, rate, share, time};
use super::{Table, style};

impl Sections<'_> {
    pub fn counters(&mut self, report: &Report) {
        let rows: Vec<_> = report.kernels.iter().filter(|row| row.measured.keys().next().is_some()).collect();
        if rows.is_empty() {
            return;
        }
        let metrics = || Metric::ALL.iter().filter(|metric| !metric.is_counted());
        let column = |metric: &Metric| match Metric::HEADLINE.contains(metric) {
            true => Table::number(metric.heading),
            false => Table::number(metric.heading).optional(),
        };
        let columns = [Table::names("kernel"), Table::text("from")].into_iter().chain(metrics().map(column));
        let mut table = Table::new(&Vec::from_iter(columns));
        for row in rows.iter().take(self.top) {
            // A counter that no kernel has gets no column, only its reason.
            let counter = |metric: &Metric| match row.measured.figure(metric.key) {
                figure if figure.basis().is_known() => cell(&figure, |value| in_unit(value, metric.unit)),
                _ if rows.iter().any(|row| row.measured.counter_sources.contains_key(metric.key)) => {
                    UNKNOWN.to_owned().into()
                }
                _ => Cell::default(),
            };
            table.row(
                cells![row.display_name.clone(), source(row).to_owned()].into_iter().chain(metrics().map(counter)),
            );
        }
        more(self.page.heading("Counters, for a dispatch").table(&table), rows.len().saturating_sub(self.top));
        self.reasons(&rows);
        self.rooflines(&rows);
    }

    /// Shows imported counters by the names and in the units of their file.
    pub fn imported_counters(&mut self, report: &Report) {
        let kernels: Vec<_> = report.kernels.iter().filter(|row| row.measured.keys().next().is_some()).collect();
        for row in kernels.iter().take(self.top) {
            let mut table = Table::new(&[Table::text("counter"), Table::number("mean")]);
            for name in row.measured.keys() {
                let mean = cell(&row.measured.figure(name), |value| format!("{value:.2}"));
                table.row(cells![name.to_owned(), mean.named(name.to_owned())]);
            }
            self.page.heading(&format!("Counters of {}, for a dispatch", row.display_name)).table(&table);
        }
        more(self.page, kernels.len().saturating_sub(self.top));
    }

    fn reasons(&mut self, rows: &[&KernelRow]) {
        let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
        for (name, reason) in rows.iter().take(self.top).flat_map(|row| &row.measured.counter_reasons) {
            let names = by_reason.entry(reason).or_default();
            names.extend((!names.contains(&&**name)).then_some(&**name));
        }
        by_reason.into_iter().for_each(|(reason, names)| {
            _ = self.page.styled(style::DIM, &format!("  No {}: {reason}", names.join(", ")))
        });
    }

    fn rooflines(&mut self, rows: &[&KernelRow]) {
        let rows: Vec<_> = rows.iter().filter_map(|row| Some((&row.display_name, row.measured.roofline?))).collect();
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("kernel"),
            text("bound by"),
            number("compute"),
            number("memory"),
            number("operations/s").optional(),
            number("of").optional(),
            number("bandwidth").optional(),
            number("of ").optional(),
            number("operations/B").optional(),
        ];
        self.section("Roofline, with shares of the device's measured peaks", columns, &rows, |(name, roofline)| {
            let figures = roofline.figures();
            cells![
                (*name).clone(),
                roofline.bound.name().to_owned(),
                cell(&figures.compute_share, share),
                cell(&figures.memory_share, share),
                cell(&figures.operations_per_second, |rate| large_count(rate as u64)),
                large_count(roofline.peak_operations_per_second as u64),
                cell(&figures.bytes_per_second, |bytes| rate(Some(bytes))),
                rate(Some(roofline.peak_bytes_per_second)),
                cell(&figures.operations_per_byte, |ratio| format!("{ratio:.2}")),
            ]
        });
    }
}

fn in_unit(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count => large_count(value as u64),
        Unit::Bytes => bytes(value as u64),
        Unit::BytesPerSecond => rate(Some(value)),
        Unit::Nanoseconds => time(value as u64),
        Unit::Share => share(value),
        Unit::Ratio => format!("{value:.1}"),
    }
}

fn source(row: &KernelRow) -> &'static str {
    match row.measured.counter_sources.values().find(|&&source| source != Source::Counts) {
        Some(Source::Live) => "the run",
        Some(_) => "a replay",
        None => UNKNOWN,
    }
}
