//! The report's JSON: its fields, with the `figures` of those that are not always measured.

use clscope_model::Problem;
use serde::{Serialize, Serializer};

use super::figures::*;
use super::rows::*;
use super::wall_parts::WallPart;
use super::{ProcessRow, Report, RunRow, Totals};
use crate::advice::Finding;
use crate::iterations::Iterations;
use crate::json::{WithFigures, each_with_figures, null_unknowns, with_figures};
use crate::memory::Memory;
use crate::path::{CriticalPath, Idle};
use crate::profile::PartRow;

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct ReportJson<'a> {
    schema: u32,
    run: &'a RunRow,
    totals: WithFigures<'a, Totals, TotalsFigures>,
    limit: &'a Option<LimitRow>,
    iterations: Option<WithFigures<'a, Iterations, IterationFigures>>,
    typical_iteration_figures: Option<TypicalFigures>,
    #[cfg_attr(feature = "ts", ts(skip))]
    wall: &'a Wall,
    /// Kept out of `wall`, whose values scripts add up.
    wall_figures: WallFigures,
    wall_parts: Vec<WallPart>,
    overhead: Option<WithFigures<'a, Overhead, OverheadFigures>>,
    processes: Vec<WithFigures<'a, ProcessRow, ProcessFigures>>,
    cluster: Option<ClusterJson<'a>>,
    ranges: Vec<WithFigures<'a, RangeRow, GroupFigures>>,
    devices: Vec<WithFigures<'a, DeviceRow, DeviceFigures>>,
    kernels: Vec<WithFigures<'a, KernelRow, KernelFigures>>,
    transfers: Vec<WithFigures<'a, TransferRow, TransferFigures>>,
    builds: &'a [BuildRow],
    calls: &'a [CallRow],
    failed_calls: &'a [FailedCallRow],
    call_sites: Vec<WithFigures<'a, SiteRow, SiteFigures>>,
    host_lines: Vec<WithFigures<'a, HostLineRow, SiteFigures>>,
    hotspots: Vec<WithFigures<'a, PartRow, CpuFigures>>,
    memory: WithFigures<'a, Memory, MemoryFigures>,
    critical_path: &'a CriticalPath,
    idle: &'a Idle,
    advice: Vec<WithFigures<'a, Finding, FindingFigures>>,
    problems: &'a [Problem],
    figures: SectionBases,
}

#[derive(Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "Cluster"))]
struct ClusterJson<'a> {
    size: Option<u32>,
    hosts: usize,
    alignment_error_ns: Option<u64>,
    #[cfg_attr(feature = "ts", ts(skip))]
    imbalance: Option<f64>,
    busiest_rank: Option<u32>,
    ranks: Vec<WithFigures<'a, RankRow, GroupFigures>>,
    figures: ClusterFigures,
}

impl Report {
    /// What `clscope report --json` prints: the report's serialization, with null in place of whatever is unknown.
    pub fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        let mut json = serde_json::to_value(self)?;
        null_unknowns(&mut json);
        Ok(json)
    }

    fn cluster_json<'a>(&self, cluster: &'a Cluster) -> ClusterJson<'a> {
        let &Cluster { size, hosts, alignment_error_ns, imbalance, busiest_rank, ref ranks } = cluster;
        let (ranks, figures) = (each_with_figures(ranks, |row| self.rank_figures(row)), self.cluster_figures(cluster));
        ClusterJson { size, hosts, alignment_error_ns, imbalance, busiest_rank, ranks, figures }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Every field is named, so that a new one cannot be left out of the JSON unnoticed.
        #[rustfmt::skip]
        let Self {
            schema, run, totals, limit, iterations, wall, overhead, processes, cluster, ranges, devices, kernels, transfers, builds, calls,
            failed_calls, call_sites, host_lines, hotspots, memory, critical_path, idle, advice, problems,
        } = self;
        let json = ReportJson {
            schema: *schema,
            run,
            totals: with_figures(totals, self.totals_figures()),
            limit,
            iterations: iterations.as_ref().map(|it| with_figures(it, self.iteration_figures(it))),
            typical_iteration_figures: iterations.as_ref().and_then(|it| self.typical_figures(it)),
            wall,
            wall_figures: self.wall_figures(),
            wall_parts: self.wall_parts(),
            overhead: overhead.as_ref().map(|overhead| with_figures(overhead, overhead.figures())),
            processes: each_with_figures(processes, |row| self.process_figures(row)),
            cluster: cluster.as_ref().map(|cluster| self.cluster_json(cluster)),
            ranges: each_with_figures(ranges, |row| self.range_figures(row)),
            devices: each_with_figures(devices, |row| self.device_figures(row)),
            kernels: each_with_figures(kernels, |row| self.kernel_figures(row)),
            transfers: each_with_figures(transfers, TransferRow::figures),
            builds,
            calls,
            failed_calls,
            call_sites: each_with_figures(call_sites, |row| self.site_figures(row)),
            host_lines: each_with_figures(host_lines, |row| self.host_line_figures(row)),
            hotspots: each_with_figures(hotspots, PartRow::figures),
            memory: with_figures(memory, self.memory_figures()),
            critical_path,
            idle,
            advice: each_with_figures(advice, Finding::figures),
            problems,
            figures: self.section_bases(),
        };
        json.serialize(serializer)
    }
}
