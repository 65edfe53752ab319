import { METRICS, type MetricUnit } from "../data/generated";
import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { Card, Figure, Missing, Prose } from "../parts/blocks";

export const RECORD_COUNTERS = "clscope record --counters -- PROGRAM";

const FORMATS: Record<MetricUnit, format.Format> = {
  count: format.large,
  bytes: format.bytes,
  bytes_per_second: format.rate,
  nanoseconds: format.time,
  share: format.share,
  ratio: format.large,
};

const SOURCES: Record<string, string> = {
  live: "measured in the run",
  replay: "measured on a replay",
  counts: "counted on a replay",
};

export function Counters({ kernel: { counters, counter_reasons, counter_sources } }: { kernel: Kernel }) {
  const rows = Object.entries(counters).map(([key, value]) => {
    const metric = METRICS.find((known) => known.key === key);
    const [name, show] = [metric?.name ?? key, FORMATS[metric?.unit ?? "count"]];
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
