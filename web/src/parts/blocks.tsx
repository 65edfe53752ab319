// The small pieces that every view is made of.

import type { ComponentChildren } from "preact";
import { linkTo } from "../address";
import type { Asked } from "../data/backend";
import { type MarkedNumber, unmarked } from "../data/figures";
import type { Place, Problem } from "../data/generated";
import * as format from "../format";
import { Value } from "./value";

type Parent = { children?: ComponentChildren };

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="aside">{aside}</span>
      </header>
      {children}
    </section>
  );
}

interface FigureProps {
  name: string;
  value: ComponentChildren;
  note?: ComponentChildren;
  href?: string;
}

export function Figure({ name, value, note, href }: FigureProps) {
  return (
    <a class="figure" href={href}>
      <span class="name">{name}</span>
      <strong>{value}</strong>
      <span class="note">{note}</span>
    </a>
  );
}

/** Why there is nothing to show, and the command that would record it. */
export function Missing({ command, children }: Parent & { command?: string }) {
  return (
    <div class="missing">
      <p>{children}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export const Failure = ({ message }: { message: string }) => (
  <p class="failure" role="alert">
    <Prose text={message} />
  </p>
);

export function Await<T>({ asked, children }: { asked: Asked<T>; children: (value: T) => ComponentChildren }) {
  if (asked.error) return <Failure message={asked.error} />;
  if (asked.value !== undefined) return <>{children(asked.value)}</>;
  return (
    <p class="waiting" role="status">
      Reading the trace…
    </p>
  );
}

export function Facts({ rows }: { rows: ([name: string, value: ComponentChildren] | false | null | undefined)[] }) {
  return (
    <dl class="facts">
      {rows.map(
        (row) =>
          row && (
            <div key={row[0]}>
              <dt>{row[0]}</dt>
              <dd>{row[1]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** A share, as a bar behind its figure. */
export function Meter({
  share,
  colour = "kernel",
  text,
}: {
  share: number | null;
  colour?: string;
  text?: ComponentChildren;
}) {
  return (
    <span class="meter">
      <span class="trough">
        <i style={{ width: `${Math.min(share ?? 0, 1) * 100}%`, background: `var(--${colour})` }} />
      </span>
      <span>{text ?? format.share(share)}</span>
    </span>
  );
}

/** A marked share, as a bar behind its figure. `full` is the share that fills the bar. */
export const MarkedMeter = ({ of, full = 1, colour }: { of: MarkedNumber; full?: number; colour?: string }) => (
  <Meter share={unmarked(of) / full} colour={colour} text={<Value of={of} format={format.share} />} />
);

export const Swatch = ({ colour }: { colour: string }) => (
  <i class="swatch" style={{ background: `var(--${colour})` }} />
);

export const PlaceLink = ({ place }: { place: Place }) => <a href={linkTo(place)}>{format.place(place)}</a>;

/** A sentence from the analyses, in which backquotes mark code. */
export const Prose = ({ text }: { text: string }) => (
  <>{text.split("`").map((piece, index) => (index % 2 ? <code key={piece}>{piece}</code> : piece))}</>
);

export function ProblemNote({ problem, children }: Parent & { problem: Problem }) {
  return (
    <article class={`problem ${problem.severity}`}>
      <p>
        <span class="tag">{problem.severity}</span> <Prose text={problem.message} /> {children}
      </p>
      {problem.evidence.length > 0 && <pre>{problem.evidence.join("\n")}</pre>}
      <p class="soft">
        <Prose text={problem.fix} /> <span class="code-name">{problem.code}</span>
      </p>
    </article>
  );
}

export const Problems = ({ problems }: { problems: Problem[] }) => (
  <>
    {problems.map((problem) => (
      <ProblemNote key={problem.message} problem={problem} />
    ))}
  </>
);

interface TimeFieldProps {
  title: string;
  ns: number | null;
  onChange: (ns: number | null) => void;
}

/** A moment of the run, in milliseconds. */
export const TimeField = ({ title, ns, onChange }: TimeFieldProps) => (
  <label>
    {title}{" "}
    <input
      type="number"
      min={0}
      step="any"
      value={ns === null ? "" : ns / 1e6}
      onChange={({ currentTarget: { value } }) => onChange(value ? Math.round(Number(value) * 1e6) : null)}
    />{" "}
    ms
  </label>
);
