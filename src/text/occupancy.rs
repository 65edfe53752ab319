//! What kernels use of a GPU, as text.

use std::collections::BTreeSet;

use clscope_analysis::Report;
use clscope_analysis::summary::KernelRow;

use super::marked::{cell, cells};
use super::sections::Sections;
use super::units::{UNKNOWN, bytes, count, share};
use super::{Table, style};

impl Sections<'_> {
    pub fn occupancy(&mut self, report: &Report) {
        let is_on_cpu =
            |row: &KernelRow| report.devices.iter().any(|on| on.device.label == row.device && on.device.is_cpu());
        let rows: Vec<_> = report.kernels.iter().filter(|row| !is_on_cpu(row)).collect();
        let (text, number) = (Table::text, Table::number);
        let columns = [
            Table::names("kernel"),
            number("group"),
            number("occupancy"),
            text("limited by"),
            number("registers").optional(),
            number("local").optional(),
            number("private").optional(),
            number("spilled").optional(),
            text("best group size").optional(),
        ];
        let figure = |exact: Option<f64>, at_most: Option<f64>| match (exact, at_most) {
            (None, Some(_)) => format!("≤ {}", share(at_most)),
            _ => share(exact),
        };
        self.section("Occupancy", columns, &rows, |row| {
            let (found, uses) = (&row.resources, &row.resources.resources);
            let occupancy = report.kernel_figures(row).occupancy;
            cells![
                row.display_name.clone(),
                found.group_size.map_or("auto".to_owned(), count),
                // The reasons follow the table.
                if occupancy.basis().is_known() { cell(&occupancy, share) } else { figure(None, found.at_most).into() },
                found.limited_by.map(|limiter| limiter.words().to_owned()).unwrap_or_default(),
                uses.vector_registers.map_or(UNKNOWN.to_owned(), count),
                bytes(uses.local_bytes),
                bytes(uses.private_bytes),
                bytes(uses.spill_bytes),
                found
                    .better_group_size()
                    .map(|best| format!("{}: {}", best.group_size, figure(best.occupancy, Some(best.at_most))))
                    .unwrap_or_default(),
            ]
        });
        let reasons: BTreeSet<_> = rows.iter().take(self.top).flat_map(|row| &row.resources.reasons).collect();
        reasons.into_iter().for_each(|reason| _ = self.page.styled(style::DIM, &format!("  {reason}")));
    }
}
