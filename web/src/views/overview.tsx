import { useState } from "preact/hooks";
import { link, naming } from "../address";
import type { ViewProps } from "../app";
import { isKnown, type MarkedNumber, shareOf, unmarked } from "../data/figures";
import type { Evidence, Problem, Report, Summary, Unit } from "../data/generated";
import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { Card, Figure, MarkedMeter, Meter, Missing, PlaceLink, ProblemNote, Prose, Swatch } from "../parts/blocks";
import { colourOfPart } from "../parts/colours";
import { marked, number, Table, text } from "../parts/table";
import { Value } from "../parts/value";
import { TROUBLE } from "../timeline/search";
import { Iterations } from "./iterations";

const TOP = 5;

type Finding = Report["advice"][number];

/** The report counts what lies outside its limit as paused. This leaves it out. */
const countedTime = ({ wall_figures: { total_ns }, limit }: Report): MarkedNumber =>
  limit ? { ...total_ns, value: limit.counted_ns } : total_ns;

export function Overview({ summary }: ViewProps) {
  const { report } = summary;
  const { run, totals, limit, memory } = report;
  const ending =
    run.killed_by !== null
      ? `killed by ${run.killed_by}`
      : run.exit_code === null
        ? run.is_excerpt
          ? "one cell of a notebook"
          : "no recorded end"
        : `exit status ${run.exit_code}`;
  const devices = report.devices.filter(({ commands }) => commands > 0).map(({ label }) => label);
  const hasTimeline = isKnown(report.figures.wall);
  // What a table of durations or a sample of launches lacks has to be known before its timeline is looked at.
  const comesLast = ({ severity, code }: Problem) =>
    severity === "note" && code !== "estimated-times" && (hasTimeline || code !== "imported");
  const problems = (isLast: boolean) =>
    report.problems
      .filter((problem) => comesLast(problem) === isLast)
      .map((problem) => <LinkedProblem key={problem.message} problem={problem} report={report} />);
  return (
    <div class="page">
      <div class="headline">
        <h1>
          {format.clipped(run.command.map((word, index) => (index ? word : format.fileName(word))).join(" "), 200)}
        </h1>
        <p class="soft">{[ending, format.counted(run.processes, "process"), ...devices].join(" · ")}</p>
      </div>
      {problems(false)}
      <div class="figures">
        <Figure
          name="Wall time"
          value={<Value of={countedTime(report)} format={format.time} />}
          note={limit ? limit.name : "from start to exit"}
          href={link("timeline")}
        />
        <Figure
          name="Devices busy"
          value={<Value of={shareOf(totals.figures.busy_ns, countedTime(report))} format={format.share} />}
          note={format.counted(totals.commands, "command")}
          href={link("timeline")}
        />
        <Figure
          name="Kernel time"
          value={<Value of={totals.figures.kernel_ns} format={format.time} />}
          note={format.counted(totals.dispatches, "dispatch")}
          href={link("kernels")}
        />
        <Figure
          name="Calls"
          value={<Value of={totals.figures.calls} format={format.count} />}
          note={isKnown(totals.figures.calls) ? format.counted(report.calls.length, "function") : "not in the file"}
          href={link("calls")}
        />
        <Figure
          name="Peak memory"
          value={<Value of={memory.figures.peak_bytes} format={format.bytes} />}
          note={
            <>
              <Value of={memory.figures.leaked_bytes} format={format.bytes} /> leaked
            </>
          }
          href={link("memory", { at: memory.peak_ns })}
        />
      </div>
      <Iterations summary={summary} />
      {hasTimeline && <WallTime report={report} />}
      <div class="columns">
        {hasTimeline && <Advice findings={report.advice} />}
        <div class="stack">
          <TopKernels report={report} />
          {isKnown(report.figures.critical_path) && <CriticalPath summary={summary} />}
          <Transfers report={report} />
        </div>
      </div>
      {problems(true)}
    </div>
  );
}

function LinkedProblem({ problem, report }: { problem: Problem; report: Report }) {
  const failed = report.failed_calls.find(({ name }) => problem.message.includes(name));
  const isOnTimeline = /unfinished|command|crash|untimed/.test(problem.code);
  return (
    <ProblemNote problem={problem}>
      {failed && <a href={link("calls", { name: failed.name, failed: 1 })}>See the calls</a>}
      {!failed && isOnTimeline && <a href={link("timeline", { search: TROUBLE, at: 0 })}>See the timeline</a>}
    </ProblemNote>
  );
}

const EVIDENCE_OF_PARTS: Record<string, string> = {
  kernels: link("kernels"),
  transfers: link("timeline", { search: "is:transfer" }),
  builds: link("timeline", { search: "is:build" }),
  waiting: link("timeline", { search: "is:wait" }),
  "device idle": link("timeline", { path: 0 }),
};

function WallTime({ report }: { report: Report }) {
  const parts = report.wall_parts
    .filter(({ ns }) => unmarked(ns) > 0)
    .map((part) => ({ ...part, colour: colourOfPart(part.name) }));
  return (
    <Card title="Where the time went">
      <div class="stacked">
        {parts.map(({ name, colour, ns }) => (
          <i key={name} title={name} style={{ flexGrow: unmarked(ns), background: `var(--${colour})` }} />
        ))}
      </div>
      <div class="legend">
        {parts.map(({ name, meaning, colour, ns }) => (
          <a key={name} href={EVIDENCE_OF_PARTS[name] ?? link("timeline")}>
            <Swatch colour={colour} />
            {name}{" "}
            <b>
              <Value of={ns} format={format.time} />
            </b>{" "}
            <span class="soft">
              <Value of={shareOf(ns, countedTime(report))} format={format.share} />
              {["waiting", "device idle", "recording"].includes(name) && `: ${meaning}`}
            </span>
          </a>
        ))}
      </div>
    </Card>
  );
}

function Advice({ findings }: { findings: Finding[] }) {
  const [limit, setLimit] = useState(TOP);
  return (
    <Card title="Advice" aside={findings.length > 0 && "savings are estimates"}>
      {findings.length === 0 && <Missing>No rule found anything worth changing.</Missing>}
      {findings.slice(0, limit).map(({ rule, message, figures, evidence, place, fix }) => (
        <article key={message} class="finding">
          <span class="saving">
            {isKnown(figures.saving_ns) && <Value of={figures.saving_ns} format={format.time} />}
          </span>
          <div>
            <h3>
              <Prose text={message} />
            </h3>
            <p>
              <Prose text={fix} />
            </p>
            <p class="soft">{evidence.map(describe).join(" · ")}</p>
            <p>
              <PlaceLink place={place} /> <span class="code-name">{rule}</span>
            </p>
          </div>
        </article>
      ))}
      {findings.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(Infinity)}>
          {findings.length - limit} more
        </button>
      )}
    </Card>
  );
}

function describe({ what, ...values }: Evidence): string {
  const shown = Object.entries(values).map(([unit, value]) => format.byUnit[unit as Unit](value));
  return `${what}: ${shown.join()}`;
}

function TopKernels({ report }: { report: Report }) {
  if (report.kernels.length === 0) return null;
  return (
    <Card title="Kernels">
      <Table<Kernel>
        rows={report.kernels}
        isNarrow
        limit={TOP}
        columns={[
          text(
            "Kernel",
            (row) => row.display_name,
            (row) => link("kernels", naming(row)),
          ),
          number("Count", (row) => row.count, format.count),
          marked("Total", (row) => row.figures.total_ns, format.time),
          { title: "Share", isNumber: true, show: (row) => <MarkedMeter of={row.figures.share} /> },
        ]}
      />
    </Card>
  );
}

function CriticalPath({ summary: { report, meanings } }: { summary: Summary }) {
  const parts = Object.entries(report.critical_path.parts).map(([key, ns]) => ({
    part: key.replace(/_ns$/, ""),
    ns: key === "paused_ns" ? ns - (report.limit?.outside_ns ?? 0) : ns,
  }));
  return (
    <Card title="Critical path" aside={<a href={link("timeline", { path: 0 })}>Show on the timeline</a>}>
      <Table<{ part: string; ns: number }>
        rows={parts.filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns)}
        limit={TOP}
        columns={[
          { title: "Part", show: ({ part }) => <span title={meanings[part]}>{part}</span> },
          number("Time", (row) => row.ns, format.time),
          {
            title: "Share",
            isNumber: true,
            show: ({ part, ns }) => <Meter share={ns / unmarked(countedTime(report))} colour={colourOfPart(part)} />,
          },
        ]}
      />
    </Card>
  );
}

function Transfers({ report }: { report: Report }) {
  if (report.transfers.length === 0) return null;
  return (
    <Card title="Transfers">
      <Table<Report["transfers"][number]>
        rows={report.transfers}
        columns={[
          text(
            "Kind",
            (row) => row.kind,
            (row) => link("timeline", { search: `is:transfer ${row.kind}`, at: 0 }),
          ),
          number("Count", (row) => row.count, format.count),
          number("Size", (row) => row.bytes, format.bytes),
          marked("Time", (row) => row.figures.total_ns, format.time),
          number("Rate", (row) => row.bytes_per_second, format.rate),
        ]}
      />
    </Card>
  );
}
