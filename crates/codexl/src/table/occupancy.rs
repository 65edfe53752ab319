//! The `.occupancy` file: a row for each dispatch on a GPU, with no times.

use clscope_model::counters::Resources;

use super::{Kind, Row, key};
use crate::error::{BadLine, Faults};
use crate::header::{Device, Header, as_word};

pub const KIND: Kind = Kind { columns: &["kerneloccupancy", "kernelname"] };

/// The columns of an `.occupancy` file, in their order.
pub const COLUMNS: [&str; 26] = [
    "Thread ID",
    "Kernel Name",
    "Device Name",
    "Number of compute units",
    "Max. number of wavefronts per CU",
    "Max. number of work-group per CU",
    "Max. number of VGPR",
    "Max. number of SGPR",
    "Max. amount of LDS",
    "Number of VGPR used",
    "Number of SGPR used",
    "Amount of LDS used",
    "Size of wavefront",
    "Work-group size",
    "Wavefronts per work-group",
    "Max work-group size",
    "Max wavefronts per work-group",
    "Global work size",
    "Maximum global work size",
    "Nbr VGPR-limited waves",
    "Nbr SGPR-limited waves",
    "Nbr LDS-limited waves",
    "Nbr of WG-limited waves",
    "Kernel occupancy",
    "Graphics IP Version",
    "Number of SIMDs per CU",
];

/// What `-P` calls the columns when it is given one row as `NAME=VALUE` lines.
const PARAMETERS: &str = "ThreadID KernelName DeviceName ComputeUnits MaxWavesPerComputeUnit \
    MaxWorkGroupPerComputeUnit MaxVGPRs MaxSGPRs MaxLDS UsedVGPRs UsedSGPRs UsedLDS WavefrontSize WorkGroupSize \
    WavesPerWorkGroup MaxWorkGroupSize MaxWavesPerWorkGroup GlobalWorkSize MaxGlobalWorkSize WavesLimitedByVGPR \
    WavesLimitedBySGPR WavesLimitedByLDS WavesLimitedByWorkgroup Occupancy DeviceGfxIpVer SimdsPerCU";

#[derive(Clone)]
pub struct Entry {
    pub thread: u64,
    pub kernel: String,
    pub device: Option<Device>,
    pub items: Option<u64>,
    pub group_size: Option<u64>,
    pub resources: Resources,
    pub max_waves: Option<u64>,
    /// The limits on waves: by groups, vector registers, scalar registers and local memory.
    pub waves: [Option<u64>; 4],
    /// The occupancy, from 0 to 1.
    pub occupancy: Option<f64>,
}

pub fn read(
    text: &str,
    faults: &mut Faults,
    mut each: impl FnMut(Entry, usize) -> Result<(), BadLine>,
) -> Result<Header, BadLine> {
    let mut rows = 0;
    let header = super::read(text, &KIND, faults, |row, header, faults| {
        let has_thread =
            row.columns.position(&["threadid"]).is_none() || matches!(row.whole(&["threadid"]), Ok(Some(_)));
        match row.text(&["kernelname"]).filter(|_| has_thread) {
            Some(kernel) => {
                rows += 1;
                each(entry(&row, kernel, header)?, row.line)?;
            }
            None => faults.skip(row.line, "it lacks a Thread ID or a Kernel Name"),
        }
        Ok(())
    })?;
    if let Some(promised) =
        header.get("KernelCount").and_then(|count| count.parse::<u64>().ok()).filter(|&count| count > rows)
    {
        faults.cut(format!("KernelCount is {promised}, and there are {rows} rows"));
    }
    Ok(header)
}

fn entry(row: &Row<'_>, kernel: &str, header: &Header) -> Result<Entry, BadLine> {
    let whole = |key| row.whole(&[key]);
    // VLIW GPUs have no scalar registers, and the file says 0 for all that concerns them.
    let has_scalars = whole("maxnumberofsgpr")? != Some(0);
    let scalars = |key| Ok(whole(key)?.filter(|_| has_scalars));
    let waves = [
        whole("nbrofwglimitedwaves")?,
        whole("nbrvgprlimitedwaves")?,
        scalars("nbrsgprlimitedwaves")?,
        whole("nbrldslimitedwaves")?,
    ];
    let max_waves = whole("maxnumberofwavefrontspercu")?.filter(|&waves| waves > 0);
    let stated = match row.decimal(&["kerneloccupancy"])?.zip(row.columns.position(&["kerneloccupancy"])) {
        Some((percent, position)) if percent > 100.0 => return Err(row.bad(position, "is over 100 percent")),
        stated => stated.map(|(percent, _)| percent / 100.0),
    };
    // The file's very last cell may have lost digits, and the cells before it say the same.
    let implied =
        waves.into_iter().flatten().min().zip(max_waves).map(|(waves, most)| (waves as f64 / most as f64).min(1.0));
    let is_cut = |implied: &f64| row.is_open && stated.is_some_and(|stated| implied - stated > 0.001);
    Ok(Entry {
        thread: whole("threadid")?.unwrap_or(0),
        kernel: kernel.to_owned(),
        device: row.text(&["devicename"]).map(|name| Device { name: name.to_owned(), ..header.device(&as_word(name)) }),
        items: whole("globalworksize")?,
        group_size: whole("workgroupsize")?,
        resources: Resources {
            vector_registers: whole("numberofvgprused")?,
            scalar_registers: scalars("numberofsgprused")?,
            local_bytes: whole("amountofldsused")?,
            wave_size: whole("sizeofwavefront")?,
            ..Resources::default()
        },
        max_waves,
        waves,
        occupancy: implied.filter(is_cut).or(stated),
    })
}

/// The table of one row that `NAME=VALUE` lines stand for.
pub fn from_parameters(text: &str) -> String {
    let mut given = Header::default();
    crate::lines::of(text).for_each(|line| given.add(&line.whole()));
    let columns = COLUMNS.into_iter().zip(PARAMETERS.split(' '));
    let (names, cells): (Vec<_>, Vec<_>) =
        columns.filter_map(|(column, name)| Some((key(column), given.get(name)?))).unzip();
    format!("{}\n{}\n", names.join("\t"), cells.join("\t"))
}
