import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { Card, Figure, Missing, Prose } from "../parts/blocks";

export const RECORD_COUNTERS = "clscope record --counters -- PROGRAM";

const COUNTERS: Record<string, [name: string, format: format.Format]> = {
  dram_read_bytes: ["DRAM read", format.bytes],
  dram_write_bytes: ["DRAM written", format.bytes],
  dram_bytes_per_second: ["DRAM throughput", format.rate],
  l1_hit_rate: ["L1 hit rate", format.share],
  l2_hit_rate: ["L2 hit rate", format.share],
  instructions: ["Instructions", format.large],
  busy_share: ["Busy", format.share],
  achieved_occupancy: ["Achieved occupancy", format.share],
  cycles: ["Cycles", format.large],
  cache_misses: ["Cache misses", format.large],
  cpu_ns: ["CPU time", format.time],
  page_faults: ["Page faults", format.large],
  cores_busy: ["Cores busy", format.large],
  operations: ["Operations", format.large],
  float_operations: ["Float operations", format.large],
  global_bytes: ["Global memory accessed", format.bytes],
};

const SOURCES: Record<string, string> = {
  live: "measured in the run",
  replay: "measured on a replay",
  counts: "counted on a replay",
};

export function Counters({ kernel: { counters, counter_reasons, counter_sources } }: { kernel: Kernel }) {
  const rows = Object.entries(counters).map(([key, value]) => {
    const [name, show] = COUNTERS[key] ?? [key, format.large];
    return { name, value, show, source: SOURCES[counter_sources[key] ?? ""], reason: counter_reasons[key] ?? "" };
  });
  const unknown = rows.filter(({ value }) => value === null);
  const lacking = (reason: string) => unknown.filter((row) => row.reason === reason).map(({ name }) => name);
  return (
    <Card title="Counters" aside={rows.length > 0 && "the mean for a dispatch"}>
      {rows.length === 0 && <Missing command={RECORD_COUNTERS}>This trace has no counters.</Missing>}
      <div class="figures plain">
        {rows.map(
          ({ name, value, show, source }) =>
            value !== null && <Figure key={name} name={name} value={show(value)} note={source} />,
        )}
      </div>
      {[...new Set(unknown.map(({ reason }) => reason))].map((reason) => (
        <p key={reason} class="soft">
          <b>{lacking(reason).join(", ")}</b>: unknown. <Prose text={reason} />
        </p>
      ))}
    </Card>
  );
}
