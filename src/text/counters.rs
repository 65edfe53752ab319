//! Kernels' counters and what bounds them, as text.

use std::collections::BTreeMap;

use clscope_analysis::Report;
use clscope_analysis::summary::KernelRow;
use clscope_model::counters::Source;

use super::sections::{Sections, more};
use super::units::{UNKNOWN, bytes, large_count, rate, share, time};
use super::{Table, style};

impl Sections<'_> {
    pub fn counters(&mut self, report: &Report) {
        let rows: Vec<_> = report.kernels.iter().filter(|row| !row.measured.counters.is_empty()).collect();
        let (text, number) = (Table::text, |title| Table::number(title).optional());
        let columns = [
            text("kernel"),
            text("from"),
            Table::number("DRAM"),
            number("read"),
            number("written"),
            Table::number("CPU time"),
            Table::number("cores busy"),
            number("instructions"),
            number("busy"),
            number("occupied"),
            number("L1 hits"),
            number("L2 hits"),
            number("cycles"),
            number("cache misses"),
            number("faults"),
        ];
        self.section("Counters, for a dispatch", columns, &rows, |row| {
            // A counter that no kernel has gets no column, only its reason.
            let cell = |name: &str, show: fn(f64) -> String| match row.measured.counters.get(name) {
                Some(Some(value)) => show(value.as_f64()),
                _ if rows.iter().any(|row| row.measured.counter_sources.contains_key(name)) => UNKNOWN.to_owned(),
                _ => String::new(),
            };
            let (size, amount) = (|value: f64| bytes(value as u64), |value: f64| large_count(value as u64));
            [
                row.name.clone(),
                source(row).to_owned(),
                cell("dram_bytes_per_second", |value| rate(Some(value))),
                cell("dram_read_bytes", size),
                cell("dram_write_bytes", size),
                cell("cpu_ns", |value| time(value as u64)),
                cell("cores_busy", |value| format!("{value:.1}")),
                cell("instructions", amount),
                cell("busy_share", share),
                cell("achieved_occupancy", share),
                cell("l1_hit_rate", share),
                cell("l2_hit_rate", share),
                cell("cycles", amount),
                cell("cache_misses", amount),
                cell("page_faults", amount),
            ]
        });
        self.reasons(&rows);
        self.rooflines(&rows);
    }

    /// Shows imported counters by the names and in the units of their file.
    pub fn imported_counters(&mut self, report: &Report) {
        let kernels: Vec<_> = report.kernels.iter().filter(|row| !row.measured.counters.is_empty()).collect();
        for row in kernels.iter().take(self.top) {
            let mut table = Table::new(&[Table::text("counter"), Table::number("mean")]);
            for (name, value) in &row.measured.counters {
                table.row([name.clone(), value.map_or(UNKNOWN.to_owned(), |value| format!("{:.2}", value.as_f64()))]);
            }
            self.page.heading(&format!("Counters of {}, for a dispatch", row.name)).table(&table);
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
        let rows: Vec<_> = rows.iter().filter_map(|row| Some((&row.name, row.measured.roofline?))).collect();
        let (text, number) = (Table::text, Table::number);
        let columns = [
            text("kernel"),
            text("bound by"),
            number("compute"),
            number("memory"),
            number("operations/s").optional(),
            number("bandwidth").optional(),
            number("operations/B").optional(),
        ];
        self.section(
            "Roofline, by estimate, with shares of the device's measured peaks",
            columns,
            &rows,
            |(name, roofline)| {
                [
                    (*name).clone(),
                    roofline.bound.name().to_owned(),
                    share(roofline.compute_share),
                    share(roofline.memory_share),
                    large_count(roofline.operations_per_second as u64),
                    rate(Some(roofline.bytes_per_second)),
                    roofline.operations_per_byte.map_or(UNKNOWN.to_owned(), |ratio| format!("{ratio:.2}")),
                ]
            },
        );
    }
}

fn source(row: &KernelRow) -> &'static str {
    match row.measured.counter_sources.values().find(|&&source| source != Source::Counts) {
        Some(Source::Live) => "the run",
        Some(_) => "a replay",
        None => UNKNOWN,
    }
}
