// Beneath the tracks: the selected range's summary, or how to get about.

import { readable } from "../data/kernels";
import { link } from "../address";
import { useAnswer } from "../data/backend";
import type { Catalog, Label, RangeRow } from "../data/generated";
import * as format from "../format";
import { Await, Meter, Missing, Swatch } from "../parts/blocks";
import { number, Table, text } from "../parts/table";
import { length, type Times } from "./times";

export function RangeSummary({ catalog, range }: { catalog: Catalog; range: Times }) {
  const asked = useAnswer("range", { from_ns: range.from, to_ns: range.to });
  return (
    <section aria-label="Range">
      <h3>
        {format.time(length(range))} from {format.moment(range.from)}{" "}
        <a class="item" href={link("calls", { ...range })}>
          Its calls
        </a>
        <a class="item" href={link("memory", { at: range.from, until: range.to })}>
          Its change in memory
        </a>
      </h3>
      <Await asked={asked}>
        {(found) => {
          const rows = found.flatMap((row) =>
            catalog.labels.slice(row.label, row.label + 1).map((label) => ({ ...row, ...label })),
          );
          const table = (title: string, isOnDevice: boolean) => (
            <Table<RangeRow & Label>
              rows={rows.filter(({ device, kind }) => kind !== "range" && (device !== null) === isOnDevice)}
              columns={[
                text(title, ({ name, kind }) =>
                  kind === "wait" && name.startsWith("clEnqueue") ? `${name}, blocking` : readable(name),
                ),
                number("Count", (row) => row.count, format.count),
                number("Time in range", (row) => row.total_ns, format.time),
                {
                  title: "Of the range",
                  isNumber: true,
                  show: (row) => <Meter share={row.total_ns / length(range)} colour={row.kind} />,
                },
              ]}
            />
          );
          return rows.length === 0 ? (
            <Missing>No call or command falls in this range.</Missing>
          ) : (
            <div class="grid">
              {table("Command", true)}
              {table("Call", false)}
            </div>
          );
        }}
      </Await>
    </section>
  );
}

const KINDS = {
  kernel: "kernel",
  transfer: "transfer",
  command: "marker, or latency on the path",
  enqueue: "enqueue",
  wait: "wait, or blocking enqueue",
  build: "build",
  call: "other call",
  range: "range",
};

const KEYS = {
  "W S": "zoom, or the wheel",
  "A D": "pan, or drag",
  F: "fit the selection",
  "0": "show it all",
  "← →": "step through events",
  R: "summarise the view, or drag with Shift",
  "/ N": "search, next",
};

export function Guide() {
  return (
    <footer class="guide">
      <div class="legend">
        {Object.entries(KINDS).map(([kind, name]) => (
          <span key={kind}>
            <Swatch colour={kind} />
            {name}
          </span>
        ))}
        <span>
          <span class="bad">▼</span> failed or unfinished
        </span>
        <span>▼ not timed</span>
      </div>
      <div class="legend">
        {Object.entries(KEYS).map(([keys, meaning]) => (
          <span key={keys}>
            {keys.split(" ").map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
            {meaning}
          </span>
        ))}
      </div>
    </footer>
  );
}
