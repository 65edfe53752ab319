import { amend, linkTo } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import type { BlockRow, LeakRow, MemoryListing } from "../data/generated";
import { readable } from "../data/kernels";
import * as format from "../format";
import { Await, Card, Figure, Missing, PlaceLink, TimeField } from "../parts/blocks";
import { Plot } from "../parts/plot";
import { type Column, number, type Order, Table, text } from "../parts/table";
import { Value } from "../parts/value";

interface Moments {
  at: number | null;
  until: number | null;
}

export function Memory({ summary: { report }, address }: ViewProps) {
  const { memory } = report;
  const [first, second] = [address.number("at"), address.number("until")];
  const typed = { at: first, until: first === null ? null : second };
  const moments = first !== null && second !== null && second < first ? { at: second, until: first } : typed;
  const asked = useAnswer("memory", { at_ns: moments.at, until_ns: moments.until });
  return (
    <div class="page">
      <div class="figures">
        <Figure
          name="Peak"
          value={<Value of={memory.figures.peak_bytes} format={format.bytes} />}
          note={memory.peak_ns === null ? "" : `at ${format.time(memory.peak_ns)}`}
          href={address.with({ at: memory.peak_ns, until: null })}
        />
        <Figure
          name="Allocated in all"
          value={<Value of={memory.figures.allocated_bytes} format={format.bytes} />}
          note={<Value of={memory.figures.allocations} format={format.countOf("allocation")} />}
          href={address.with({ at: null, until: null })}
        />
        <Figure
          name="Leaked"
          value={<Value of={memory.figures.leaked_bytes} format={format.bytes} />}
          note="never released"
          href={address.with({ at: null, until: null, order: "-Released" })}
        />
      </div>
      {memory.reasons.length > 0 && <Missing command="clscope record -- PROGRAM">{memory.reasons.join(" ")}</Missing>}
      {!!asked.latest?.curve.length && <Curve listing={asked.latest} {...typed} />}
      <Leaks leaks={memory.leaks} />
      <Await asked={asked}>
        {(listing) => <Objects listing={listing} order={address.text("order")} {...moments} />}
      </Await>
    </div>
  );
}

function Curve({ listing: { curve, end_ns, peak_bytes }, at, until }: Moments & { listing: MemoryListing }) {
  const top = (peak_bytes || 1) * 1.08;
  const pick = (from: number, to: number) =>
    amend({ at: Math.round(Math.min(from, to)), until: from === to ? null : Math.round(Math.max(from, to)) });
  return (
    <Card
      title="Live memory"
      aside={
        <>
          Click for a moment, or drag for a difference.{" "}
          <TimeField title="At" ns={at} onChange={(at) => amend({ at })} />{" "}
          <TimeField title="until" ns={until} onChange={(until) => amend({ until })} />
        </>
      }
    >
      <Plot
        label="Live memory over time"
        height={220}
        x={{ min: 0, max: end_ns, format: format.time }}
        y={{ min: 0, max: top, format: format.bytes }}
        onPick={pick}
      >
        {(x, y) => (
          <>
            <path
              class="area"
              d={`M${x(0)} ${y(0)}${curve.map((point) => `H${x(point.ns)}V${y(point.peak_bytes)}V${y(point.live_bytes)}`).join("")}H${x(end_ns)}V${y(0)}`}
            />
            {at !== null && (
              <rect
                class="picked"
                x={x(Math.min(at, until ?? at))}
                y={y(top)}
                width={Math.max(Math.abs(x(until ?? at) - x(at)), 0.1)}
                height={y(0) - y(top)}
              />
            )}
          </>
        )}
      </Plot>
    </Card>
  );
}

function Leaks({ leaks }: { leaks: LeakRow[] | null }) {
  if (!leaks?.length) return null;
  return (
    <Card title="Leaks">
      <Table<LeakRow>
        rows={leaks}
        columns={[
          text("Kind", (row) => row.kind),
          number("Count", (row) => row.count, format.count),
          number("Size", (row) => row.bytes, format.bytes),
          {
            title: "Most bytes, or objects, came from",
            show: ({ places: [place] }) => place && <PlaceLink place={place} />,
          },
        ]}
      />
    </Card>
  );
}

const PROCESS = number<BlockRow>("Process", (row) => row.process, String);

function Objects({
  listing: { objects, selected, selected_bytes, change, peak_bytes },
  at,
  until,
  order,
}: Moments & { listing: MemoryListing; order: Order }) {
  const title =
    at === null
      ? "All objects"
      : until === null
        ? `Live at ${format.time(at)}`
        : `From ${format.time(at)} to ${format.time(until)}`;
  const amount = change
    ? `${format.bytes(change.added_bytes)} added, ${format.bytes(change.removed_bytes)} removed`
    : format.bytes(selected_bytes);
  const cut =
    selected > objects.length && objects.length > 0
      ? `; only ${format.count(objects.length)} large ones are listed`
      : "";
  const changed: Column<BlockRow> = text("Change", (row) => (row.created_ns > (at ?? 0) ? "added" : "removed"));
  // The page has already said why nothing is known.
  if (selected === 0 && peak_bytes === null) return null;
  return (
    <Card title={title} aside={`${format.counted(selected, "object")}, ${amount}${cut}`}>
      {objects.length === 0 ? (
        <Missing>
          {selected > 0
            ? "This file keeps the details of none of them."
            : at === null
              ? "The program created no memory objects."
              : "There are none."}
        </Missing>
      ) : (
        <Table<BlockRow>
          rows={objects}
          limit={25}
          ordering={[order, (order) => amend({ order })]}
          columns={[
            text(
              "Object",
              (row) => row.name,
              (row) => linkTo(row.creator) ?? "",
            ),
            ...(objects.some((row) => row.process !== objects[0]?.process) ? [PROCESS] : []),
            ...(until === null ? [] : [changed]),
            text("Kind", (row) => (row.parent ? `${row.kind} of ${row.parent}` : row.kind)),
            number("Size", (row) => row.bytes, format.bytes),
            number("Created", (row) => row.created_ns, format.time),
            {
              ...number("Released", (row) => row.released_ns, format.time),
              key: (row) => (row.leaked ? Infinity : row.released_ns),
              show: (row) => (row.leaked ? <span class="bad">leaked</span> : format.time(row.released_ns)),
            },
            number("Uses", (row) => row.uses, format.count),
            text("Kernels", (row) => [...new Set(row.kernels)].map(readable).join(", ")),
            text("Flags", (row) => row.flags ?? ""),
            text("Created by", (row) => format.place(row.creator)),
          ]}
        />
      )}
    </Card>
  );
}
