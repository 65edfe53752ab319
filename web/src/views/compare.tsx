import type { ViewProps } from "../app";
import type { Report } from "../data/report";
import * as format from "../format";
import { Card, Missing } from "../parts/blocks";
import { number, Table, text } from "../parts/table";

type Measure = [name: string, value: number | null, format: format.Format];

const SECTIONS: Record<string, (report: Report) => Measure[]> = {
  Totals: ({ wall, totals, memory }) => [
    ["Wall time", wall.total_ns, format.time],
    ["Kernel time", totals.kernel_ns, format.time],
    ["Devices busy", totals.busy_ns, format.time],
    ["Dispatches", totals.dispatches, format.count],
    ["Calls", totals.calls, format.count],
    ["Peak memory", memory.peak_bytes, format.bytes],
    ["Leaked memory", memory.leaked_bytes, format.bytes],
  ],
  "Time in kernels": ({ kernels }) => kernels.map(({ name, total_ns }) => [name, total_ns, format.time]),
  "Time in transfers": ({ transfers }) => transfers.map(({ kind, total_ns }) => [kind, total_ns, format.time]),
  "Time in calls": ({ calls }) => calls.map(({ name, total_ns }) => [name, total_ns, format.time]),
};

interface Pair {
  name: string;
  old: number | null;
  new: number | null;
  format: format.Format;
}

/** By name alone: an edited kernel has another build, and is still the same kernel. */
function paired(sides: Record<"old" | "new", Measure[]>): Pair[] {
  const pairs = new Map<string, Pair>();
  for (const side of ["new", "old"] as const) {
    for (const [name, value, format] of sides[side]) {
      const pair = pairs.get(name) ?? { name, old: null, new: null, format };
      pairs.set(name, value === null ? pair : { ...pair, [side]: (pair[side] ?? 0) + value });
    }
  }
  return [...pairs.values()];
}

const change = (pair: Pair) => (pair.old && pair.new !== null ? pair.new / pair.old - 1 : null);

function Change(pair: Pair) {
  const share = change(pair);
  if (pair.old === pair.new) return <span class="soft">same</span>;
  if (share === null) return <span class="soft">{pair.new === null ? "only in old" : "only in new"}</span>;
  if (share >= 1) return <span class="bad">▲ {format.large(share + 1)}×</span>;
  return (
    <span class={share > 0 ? "bad" : "good"}>{`${share > 0 ? "▲ +" : "▼ −"}${format.share(Math.abs(share))}`}</span>
  );
}

function Bars(pair: Pair) {
  const width = (value: number | null) => `${((value ?? 0) / (Math.max(pair.old ?? 0, pair.new ?? 0) || 1)) * 100}%`;
  return (
    <span class="pair">
      <i style={{ width: width(pair.old) }} />
      <i style={{ width: width(pair.new) }} />
    </span>
  );
}

export function Compare({ summary: { name, report, baseline } }: ViewProps) {
  if (!baseline) {
    return (
      <Missing command="clscope view NEW --against OLD">There is no other trace to compare this one with.</Missing>
    );
  }
  return (
    <div class="page">
      <div class="headline">
        <h1>
          {baseline.name} → {name}
        </h1>
        <p class="soft">Each is one run, so a small change may be noise.</p>
      </div>
      <div class="grid">
        {Object.entries(SECTIONS).map(([title, measures]) => (
          <Card key={title} title={title}>
            <Table<Pair>
              rows={paired({ old: measures(baseline.report), new: measures(report) })}
              limit={10}
              columns={[
                text("Name", (row) => row.name),
                { ...number("Old", (row) => row.old, format.count), show: (row) => row.format(row.old) },
                { ...number("New", (row) => row.new, format.count), show: (row) => row.format(row.new) },
                { title: "Old and new", show: Bars },
                { title: "Change", isNumber: true, key: change, show: Change },
              ]}
            />
          </Card>
        ))}
      </div>
    </div>
  );
}
