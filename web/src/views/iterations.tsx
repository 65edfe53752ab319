// The program's loop: a typical iteration, and the slow ones.

import { link } from "../address";
import type { IterationDifference, Outlier, Summary } from "../data/generated";
import { readable } from "../data/kernels";
import * as format from "../format";
import { Card, Swatch } from "../parts/blocks";
import { number, Table, text } from "../parts/table";
import { Value } from "../parts/value";

const LEAST_KERNEL_SHARE = 0.75;

function difference({ kind, name, count, extra_ns }: IterationDifference): string {
  const what = {
    "extra-commands": `${format.count(count)} more ${readable(name ?? "")}`,
    "slower-commands": readable(name ?? ""),
    host: "the program's own code",
  }[kind as string];
  return `${what ?? kind}${extra_ns === null ? "" : ` +${format.time(extra_ns)}`}`;
}

export function Iterations({ summary: { report, catalog } }: { summary: Summary }) {
  const { iterations, typical_iteration_figures: typical } = report;
  if (!iterations) return null;
  const { count, median_ns, p95_ns, is_undisturbed, outlier_count, outliers, figures } = iterations;
  const { start_ns, warm_up, steady_from_ns, kernel_share } = iterations;
  const track = catalog.tracks.findIndex(({ kind }) => kind === "iterations");
  const linkOf = (wanted: number | undefined) => {
    const found = catalog.landmarks.find(({ number }) => number === wanted);
    return found && link("timeline", { start: found.start_ns, end: found.end_ns, track, label: found.number });
  };
  const parts =
    typical &&
    ([
      ["Kernels", "kernel", typical.kernels_ns],
      ["Transfers", "transfer", typical.transfers_ns],
      ["Device idle", "idle", typical.idle_ns],
    ] as const);
  return (
    <Card title="Iterations" aside={<a href={linkOf(catalog.landmarks[0]?.number)}>Show a typical one</a>}>
      <p>
        {format.counted(count, "iteration")}: {p95_ns !== null && "median "}
        <b>{format.time(median_ns)}</b>
        {p95_ns === null
          ? " on average, since the host does not wait for each"
          : `, p95 ${format.time(p95_ns)}${is_undisturbed ? " where not timed" : ""}`}
        {!is_undisturbed && ![null, median_ns].includes(figures.alone_ns.value) && (
          <>
            ; <Value of={figures.alone_ns} format={format.time} /> without clscope
          </>
        )}
        . Start-up took {format.time(start_ns)}
        {warm_up > 0 &&
          `, and warm-up ${format.time(steady_from_ns - start_ns)} (${format.counted(warm_up, "iteration")})`}
        .
        {kernel_share !== null &&
          kernel_share < LEAST_KERNEL_SHARE &&
          ` This loop has only ${format.share(kernel_share)} of the kernels' time.`}
      </p>
      <div class="legend">
        {parts?.map(([name, colour, ns]) => (
          <span key={name}>
            <Swatch colour={colour} />
            {name} <Value of={ns} format={format.time} />
          </span>
        ))}
      </div>
      {outliers.length > 0 && (
        <Table<Outlier>
          rows={outliers}
          limit={3}
          columns={[
            text(
              `Longest of ${format.count(outlier_count)} slow`,
              (row) => `iteration ${row.number}`,
              (row) => linkOf(row.number),
            ),
            number("Took", (row) => row.duration_ns, format.time),
            text("What was different", (row) => row.differences.map(difference).join(", ")),
          ]}
        />
      )}
    </Card>
  );
}
