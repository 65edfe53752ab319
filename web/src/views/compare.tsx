import { link } from "../address";
import { useAnswer } from "../data/backend";
import { type MarkedNumber, unmarked } from "../data/figures";
import type { Change, CommandChange, ComparedIterations, Comparison, OldAndNew } from "../data/generated";
import { readable } from "../data/kernels";
import * as format from "../format";
import { Await, Card, Missing, Problems } from "../parts/blocks";
import { type Column, Table, text } from "../parts/table";
import { Value } from "../parts/value";

const ROWS_SHOWN = 10;

type Figure = Comparison["totals"][number];
type Row = Comparison["kernels"][number];
type LineRow = Comparison["lines"][number];
/** A change without its bare values, which are shown by way of an `OldAndNew`. */
type Judgement = Omit<Change, "old" | "new">;

function growth(change: number | null): string {
  if (change === null) return "";
  return change >= 9 ? `${format.large(change + 1)}×` : `${change < 0 ? "−" : "+"}${format.share(Math.abs(change))}`;
}

function Verdict(value: Judgement, values: OldAndNew) {
  const amount = growth(value.change);
  if (value.verdict === "worse") return <span class="bad">▲ {amount}</span>;
  if (value.verdict === "better") return <span class="good">▼ {amount}</span>;
  const after = (words: string) => (amount ? `${amount}, ${words}` : words);
  const words = {
    same: values.old.value === values.new.value ? "same" : after("within noise"),
    added: "only in new",
    removed: "only in old",
    unknown: after("not judged"),
  };
  return <span class="soft">{words[value.verdict]}</span>;
}

function Bars(value: OldAndNew) {
  const longer = Math.max(unmarked(value.old), unmarked(value.new)) || 1;
  const width = (side: MarkedNumber) => `${(unmarked(side) / longer) * 100}%`;
  return (
    <span class="pair">
      <i style={{ width: width(value.old) }} />
      <i style={{ width: width(value.new) }} />
    </span>
  );
}

function changeColumns<R>(
  of: (row: R) => Judgement,
  values: (row: R) => OldAndNew,
  formatOf: (row: R) => format.Format,
): Column<R>[] {
  const side = (title: string, side: "old" | "new"): Column<R> => ({
    title,
    isNumber: true,
    key: (row) => values(row)[side].value,
    show: (row) => <Value of={values(row)[side]} format={formatOf(row)} />,
  });
  return [
    side("Old", "old"),
    side("New", "new"),
    { title: "Old and new", show: (row) => Bars(values(row)) },
    { title: "Change", isNumber: true, key: (row) => of(row).change, show: (row) => Verdict(of(row), values(row)) },
  ];
}

const noiseColumn = <R,>(of: (row: R) => Judgement): Column<R> => ({
  title: "Noise",
  isNumber: true,
  key: (row) => of(row).noise,
  show: (row) => (of(row).noise ? `±${format.share(of(row).noise)}` : ""),
});

const both = (show: format.Format, old: number | null | undefined, now: number | null | undefined) =>
  [...new Set([show(old), show(now)])].join(" → ");

const amountColumn = (title: string, key: "count" | "bytes", show: format.Format): Column<Row> => ({
  title,
  isNumber: true,
  key: (row) => (row.new ?? row.old)?.[key] ?? null,
  show: (row) => both(show, row.old?.[key], row.new?.[key]),
});

const TOTAL_COLUMN: Column<Row> = {
  title: "Total",
  isNumber: true,
  key: ({ figures: { total } }) => total.new.value ?? total.old.value,
  show: ({ figures: { total } }) => (
    <>
      <Value of={total.old} format={format.time} /> → <Value of={total.new} format={format.time} />
    </>
  ),
};

const FIGURE_COLUMNS: Column<Figure>[] = [
  text("Name", (row) => row.name),
  ...changeColumns<Figure>(
    (row) => row,
    (row) => row.figures,
    (row) => format.byUnit[row.unit],
  ),
  noiseColumn((row) => row),
];

const typical = (row: Row) => row.typical_ns;
const TIMING_COLUMNS: Column<Row>[] = [
  ...changeColumns(
    typical,
    (row) => row.figures.typical,
    () => format.time,
  ),
  noiseColumn(typical),
  amountColumn("Count", "count", format.count),
  TOTAL_COLUMN,
];
const REMARKS = text<Row>("Remarks", (row) => row.remarks.join(", "));

const NAME = text<Row>("Name", (row) => row.display_name);
const linked = (to: (row: Row) => string) =>
  text<Row>(
    "Name",
    (row) => row.display_name,
    (row) => (row.new ? to(row) : undefined),
  );

const STEP_FIGURES = [
  ["Pace", "pace_ns", format.time],
  ["Median", "median_ns", format.time],
  ["p95", "p95_ns", format.time],
  ["Device idle in each", "idle_ns", format.time],
  ["Count", "count", format.count],
] as const;

function Step({ iterations }: { iterations: ComparedIterations }) {
  type StepRow = (typeof STEP_FIGURES)[number];
  const of = ([, key]: StepRow) => iterations[key];
  const side = (value: number | null): MarkedNumber => ({ basis: "measured", value });
  const values = (row: StepRow) => ({ old: side(of(row).old), new: side(of(row).new) });
  return (
    <div class="grid">
      <Section<StepRow>
        title="An iteration"
        rows={[...STEP_FIGURES]}
        columns={[text("Name", ([name]) => name), ...changeColumns(of, values, ([, , show]) => show), noiseColumn(of)]}
      />
      <Section<CommandChange>
        title="What is different in it"
        rows={iterations.commands}
        columns={[
          text("Command", (row) => readable(row.name)),
          { title: "Count", isNumber: true, show: (row) => both(format.count, row.old_count, row.new_count) },
          { title: "Time", isNumber: true, show: (row) => both(format.time, row.old_ns, row.new_ns) },
        ]}
      />
    </div>
  );
}

const lineTime = (row: LineRow) => row.time_ns;
const LINE_COLUMNS: Column<LineRow>[] = [
  text("Kernel", (row) => readable(row.kernel)),
  text("Line", (row) => [...new Set([row.old?.line ?? "–", row.new?.line ?? "–"])].join(" → ")),
  ...changeColumns(
    lineTime,
    (row) => row.figures.time,
    () => format.time,
  ),
  noiseColumn(lineTime),
  { title: "Source", show: (row) => <code>{format.clipped((row.new ?? row.old)?.text.trim() ?? "", 80)}</code> },
];

function Section<R>({
  title,
  aside,
  rows,
  columns,
}: {
  title: string;
  aside?: string;
  rows: R[];
  columns: Column<R>[];
}) {
  return rows.length ? (
    <Card title={title} aside={aside}>
      <Table<R> rows={rows} columns={columns} limit={ROWS_SHOWN} />
    </Card>
  ) : null;
}

function Compared({ comparison }: { comparison: Comparison }) {
  const { iterations, ranges, totals, memory, kernels, lines, transfers, calls, notes, old, new: now } = comparison;
  const each = "the typical time of one";
  const problems = (areErrors: boolean) =>
    (["new", "old"] as const).map((side) => {
      const found = comparison[side].problems.filter(({ severity }) => (severity === "error") === areErrors);
      return (
        found.length > 0 && (
          <Card key={side} title={`${areErrors ? "Errors" : "Problems"} of the ${side} run`}>
            <Problems problems={found} />
          </Card>
        )
      );
    });
  // A run that went wrong may have done less, which is no gain.
  const hasErrors = problems(true).some(Boolean);
  const judged = (rows: Figure[]) =>
    rows.map((row): Figure => (hasErrors && row.verdict !== "same" ? { ...row, verdict: "unknown" } : row));
  const timings = (name: Column<Row>, ...more: Column<Row>[]) => [name, ...TIMING_COLUMNS, ...more, REMARKS];
  const toKernel = ({ name, new: side }: Row) => link("kernels", { kernel: name, build: side?.builds[0] });
  return (
    <div class="page">
      <div class="headline">
        <h1>
          {format.fileName(old.name) === now.name ? "The recording before" : old.name} → {now.name}
        </h1>
        <p class="soft">Noise is judged by the spread of times within each run. {notes.join(" ")}</p>
      </div>
      {problems(true)}
      {iterations && <Step iterations={iterations} />}
      <Section title="Ranges" aside={each} rows={ranges} columns={timings(NAME)} />
      <div class="grid">
        <Section title="Totals" rows={judged(totals)} columns={FIGURE_COLUMNS} />
        <Section title="Memory" rows={judged(memory)} columns={FIGURE_COLUMNS} />
      </div>
      <Section title="Kernels" aside={each} rows={kernels} columns={timings(linked(toKernel))} />
      <Section title="Lines" aside="time in a dispatch; ~ is estimated" rows={lines} columns={LINE_COLUMNS} />
      <Section
        title="Transfers"
        aside={each}
        rows={transfers}
        columns={timings(NAME, amountColumn("Bytes", "bytes", format.bytes))}
      />
      <Section
        title="Calls"
        aside={each}
        rows={calls}
        columns={timings(linked(({ name }) => link("calls", { name })))}
      />
      {problems(false)}
    </div>
  );
}

export function Compare() {
  return (
    <Await asked={useAnswer("comparison", {})}>
      {(comparison) =>
        comparison ? (
          <Compared comparison={comparison} />
        ) : (
          <Missing command="clscope view NEW --against OLD">
            There is no other trace to compare this one with. Record over it, or name one.
          </Missing>
        )
      }
    </Await>
  );
}
