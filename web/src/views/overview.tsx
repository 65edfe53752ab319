import { useState } from "preact/hooks";
import { link, naming } from "../address";
import type { ViewProps } from "../app";
import type { Summary } from "../data/questions";
import type { Finding, Kernel, Problem, Report, Transfer, Unit } from "../data/report";
import * as format from "../format";
import { Card, Figure, Meter, Missing, PlaceLink, ProblemNote, Prose, Swatch } from "../parts/blocks";
import { colourOfPart } from "../parts/colours";
import { number, Table, text } from "../parts/table";
import { TROUBLE } from "../timeline/search";

const TOP = 5;

export function Overview({ summary }: ViewProps) {
  const { report } = summary;
  const { run, totals, wall, memory } = report;
  const ending =
    run.killed_by !== null
      ? `killed by ${run.killed_by}`
      : run.exit_code === null
        ? "no recorded end"
        : `exit status ${run.exit_code}`;
  const devices = report.devices.filter(({ commands }) => commands > 0).map(({ label }) => label);
  const { has_calls, has_timeline } = run.imported ?? { has_calls: true, has_timeline: true };
  const wall_ns = has_timeline ? wall.total_ns : Number.NaN;
  // What a table of durations or a sample of launches lacks has to be known before its timeline is looked at.
  const comesLast = ({ severity, code }: Problem) =>
    severity === "note" && code !== "estimated-times" && (has_timeline || code !== "imported");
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
        <Figure name="Wall time" value={format.time(wall_ns)} note="from start to exit" href={link("timeline")} />
        <Figure
          name="Devices busy"
          value={format.share(totals.busy_ns / wall_ns)}
          note={format.counted(totals.commands, "command")}
          href={link("timeline")}
        />
        <Figure
          name={totals.estimated ? "Kernel time, estimated" : "Kernel time"}
          value={format.time(run.imported && totals.untimed === totals.commands ? null : totals.kernel_ns)}
          note={format.counted(totals.dispatches, "dispatch")}
          href={link("kernels")}
        />
        <Figure
          name="Calls"
          value={format.count(has_calls ? totals.calls : null)}
          note={has_calls ? format.counted(report.calls.length, "function") : "not in the file"}
          href={link("calls")}
        />
        <Figure
          name="Peak memory"
          value={format.bytes(memory.peak_bytes)}
          note={`${format.bytes(memory.leaked_bytes)} leaked`}
          href={link("memory", { at: memory.peak_ns })}
        />
      </div>
      {has_timeline && <WallTime wall={wall} />}
      <div class="columns">
        {has_timeline && <Advice findings={report.advice} />}
        <div class="stack">
          <TopKernels report={report} />
          {has_timeline && !totals.estimated && <CriticalPath summary={summary} />}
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

function WallTime({ wall }: { wall: Report["wall"] }) {
  const parts = (
    [
      ["kernels", "Kernels", link("kernels")],
      ["transfers", "Transfers", link("timeline", { search: "is:transfer" })],
      ["builds", "Builds", link("timeline", { search: "is:build" })],
      ["waiting", "Waiting on idle devices", link("timeline", { search: "is:wait" })],
      ["idle", "Host, with idle devices", link("timeline", { path: 0 })],
      ["paused", "Paused", link("timeline")],
    ] as const
  )
    .map(([part, name, href]) => ({ name, href, colour: colourOfPart(part), ns: wall[`${part}_ns`] }))
    .filter(({ ns }) => ns > 0);
  return (
    <Card title="Where the time went">
      <div class="stacked">
        {parts.map(({ name, colour, ns }) => (
          <i key={name} title={name} style={{ flexGrow: ns, background: `var(--${colour})` }} />
        ))}
      </div>
      <div class="legend">
        {parts.map(({ name, href, colour, ns }) => (
          <a key={name} href={href}>
            <Swatch colour={colour} />
            {name} <b>{format.time(ns)}</b> <span class="soft">{format.share(ns / wall.total_ns)}</span>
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
      {findings.slice(0, limit).map(({ rule, message, saving_ns, evidence, place, fix }) => (
        <article key={message} class="finding">
          <span class="saving">{saving_ns === null ? "" : `≈ ${format.time(saving_ns)}`}</span>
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

function describe(evidence: Finding["evidence"][number]): string {
  const unit = (Object.keys(format.byUnit) as Unit[]).find((unit) => unit in evidence) ?? "count";
  return `${evidence.what}: ${format.byUnit[unit](evidence[unit])}`;
}

function TopKernels({ report }: { report: Report }) {
  if (report.kernels.length === 0) return null;
  return (
    <Card title="Kernels">
      <Table<Kernel>
        rows={report.kernels}
        limit={TOP}
        columns={[
          text(
            "Kernel",
            (row) => row.name,
            (row) => link("kernels", naming(row)),
          ),
          number("Count", (row) => row.count, format.count),
          number("Total", (row) => row.total_ns, format.time),
          { title: "Share", isNumber: true, show: (row) => <Meter share={row.share} /> },
        ]}
      />
    </Card>
  );
}

function CriticalPath({ summary: { report, meanings } }: { summary: Summary }) {
  const parts = Object.entries(report.critical_path.parts).map(([key, ns]) => ({ part: key.replace(/_ns$/, ""), ns }));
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
            show: ({ part, ns }) => <Meter share={ns / report.wall.total_ns} colour={colourOfPart(part)} />,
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
      <Table<Transfer>
        rows={report.transfers}
        columns={[
          text(
            "Kind",
            (row) => row.kind,
            (row) => link("timeline", { search: `is:transfer ${row.kind}`, at: 0 }),
          ),
          number("Count", (row) => row.count, format.count),
          number("Size", (row) => row.bytes, format.bytes),
          number("Time", (row) => row.total_ns, format.time),
          number("Rate", (row) => row.bytes_per_second, format.rate),
        ]}
      />
    </Card>
  );
}
