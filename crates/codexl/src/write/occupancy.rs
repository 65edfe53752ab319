//! The `.occupancy` file.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use clscope_analysis::occupancy::{self, Room};

use super::dispatches::{Dispatch, Dispatches, cell};
use super::header::{self, pair};
use crate::table::occupancy::COLUMNS;

pub struct OccupancyFile<'a> {
    dispatches: &'a Dispatches<'a>,
    separator: char,
}

fn room(row: &Dispatch<'_>) -> Option<Room> {
    occupancy::room(row.device, row.group_size()?, &row.resources())
}

/// A dispatch's occupancy, in percent. Without the registers it is only a ceiling, and is not given.
fn percent(row: &Dispatch<'_>) -> Option<f64> {
    occupancy::exact(row.device, row.group_size()?, &row.resources()).map(|share| (share * 1e6).round() / 1e4)
}

impl<'a> OccupancyFile<'a> {
    pub fn of(dispatches: &'a Dispatches<'a>, separator: char) -> Self {
        Self { dispatches, separator }
    }

    fn rows(&self) -> impl Iterator<Item = &Dispatch<'a>> {
        self.dispatches.rows.iter().filter(|row| !row.device.is_cpu())
    }

    pub fn is_empty(&self) -> bool {
        self.rows().next().is_none()
    }

    /// Why dispatches have no row, or no figure in it.
    pub fn reasons(&self) -> BTreeSet<&'static str> {
        let reason = |row: &Dispatch<'_>| match () {
            _ if row.device.is_cpu() => "A CPU has no occupancy, and its dispatches have no rows.",
            _ if occupancy::room(row.device, 1, &row.resources()).is_none() => {
                "Occupancy is known only for NVIDIA's, AMD's and Intel's GPUs."
            }
            _ if row.group_size().is_none() => "The driver chose the group size, and does not say which.",
            _ => "The kernel's registers, local memory or barriers could not be found out.",
        };
        self.dispatches.rows.iter().filter(|row| percent(row).is_none()).map(reason).collect()
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let (mut out, between) = (BufWriter::new(out), self.separator.to_string());
        let own = [pair("ListSeparator", self.separator), pair("KernelCount", self.rows().count())];
        header::program(self.dispatches.trace)
            .iter()
            .chain(&own)
            .try_for_each(|pair| writeln!(out, "{}", header::comment("# ", pair)))?;
        writeln!(out, "{}", COLUMNS.join(&between))?;
        for row in self.rows() {
            let (room, uses, device) = (room(row), row.resources(), row.device);
            let waves =
                |limit: fn(&Room) -> Option<u64>| room.and_then(|room| Some(room.in_whole_groups(limit(&room)?)));
            let most_in_group = row.kernel.work_group_info.max_group_size;
            let numbers = [
                device.compute_units,
                room.map(|room| room.max_waves),
                // No query gives a compute unit's limits on groups and registers.
                None,
                None,
                None,
                device.local_memory_bytes,
                uses.vector_registers,
                uses.scalar_registers,
                uses.local_bytes,
                uses.wave_size,
                row.group_size(),
                room.map(|room| room.waves_per_group),
                most_in_group,
                most_in_group.zip(uses.wave_size).map(|(items, wave)| items.div_ceil(wave.max(1))),
                row.command.shape.map(|shape| shape.items()),
                None,
                waves(|room| room.by_vector_registers),
                waves(|room| room.by_scalar_registers),
                waves(|room| room.by_local_memory),
                waves(|room| Some(room.by_groups)),
            ];
            // With no space after the separator, a spreadsheet would run a name that begins like a formula.
            let name =
                |name: &str| name.replace(self.separator, "_").trim_start_matches(['=', '+', '-', '@']).to_owned();
            let names = [
                row.thread.to_string(),
                name(&crate::header::as_word(&row.kernel.name)),
                name(&header::label(device, self.separator)),
            ];
            let last = [cell(percent(row)), cell(device.gfx_generation), cell(None::<u64>)];
            writeln!(out, "{}", Vec::from_iter(names.into_iter().chain(numbers.map(cell)).chain(last)).join(&between))?;
        }
        out.flush()
    }
}
