// One call in full: its arguments, where it was made, and what became of its command.

import { Address, link } from "../address";
import { type Asked, useAnswer } from "../data/backend";
import { hasGoneWrong, outcome } from "../data/calls";
import type { CallRecord, Inspection, StackFrame } from "../data/generated";
import { readable } from "../data/kernels";
import * as format from "../format";
import { Await, Facts, Missing, Prose } from "./blocks";

const LONGEST_ARGUMENT = 2000;

const NO_TIMES: Record<string, string> = {
  failed: "It failed",
  refused: "The driver refused to give its times",
  implausible: "The driver's times cannot be true",
  "no-event": "Its function returns no event, so it has no times",
  skipped: "--overhead or --time-every did not choose it to be timed",
  "not-in-file": "The imported file does not have its times",
  unfinished: "It had not finished when the recording ended",
};

export const between = (from: number | null | undefined, to: number | null | undefined) =>
  from == null || to == null ? null : to - from;

export function CallDetails({ asked }: { asked: Asked<Inspection | null> }) {
  const missing = <Missing>There is no such call.</Missing>;
  return <Await asked={asked}>{(found) => (found ? <Details {...found} /> : missing)}</Await>;
}

/** On the timeline, the zoom stays. */
function toTimeline(call: number): string {
  const address = new Address();
  return address.view === "timeline" ? address.with({ call }) : link("timeline", { call });
}

function Details({ call, record, command, waits_for }: Inspection) {
  const context = useAnswer("context", { call });
  const awaited = waits_for.map(({ call, name }) => (
    <a key={call} class="item" href={toTimeline(call)}>
      {readable(name)}
    </a>
  ));
  const events = record.args.event_wait_list ?? record.args.event_list;
  const others = Array.isArray(events) && record.result === 0 ? events.length - waits_for.length : 0;
  const launched = context.value?.arguments ?? [];
  return (
    <div class="details">
      <section aria-label="Call">
        <h3>
          <a href={toTimeline(call)}>{record.name}</a>
        </h3>
        <Facts
          rows={[
            ["Result", <span class={hasGoneWrong(record) ? "bad" : ""}>{outcome(record)}</span>],
            ["Began", format.moment(record.start_ns)],
            [record.repeats ? "All took" : "Took", format.time(between(record.start_ns, record.end_ns))],
            ["Thread", `${record.thread} of process ${record.process}`],
            [
              "Call site",
              record.site ? format.site(record.site) : <span class="soft">--call-sites gives every call one</span>,
            ],
            awaited.length + others > 0 && [
              "Waits for",
              [
                awaited,
                others > 0 && `${format.counted(others, "event")} of no recorded command, such as a user event`,
              ],
            ],
          ]}
        />
      </section>
      {record.command && command && (
        <section aria-label="Command">
          <h3>
            {record.kernel ? (
              <a href={link("kernels", { kernel: record.kernel, build: record.build })}>{readable(record.kernel)}</a>
            ) : (
              command.name
            )}
          </h3>
          <Command {...record.command} />
        </section>
      )}
      {launched.length > 0 && (
        <section aria-label="The kernel's arguments" class="arguments">
          <h3>The kernel's arguments</h3>
          <Facts
            rows={launched.map(({ index, name, value }) => [
              name ?? `argument ${index}`,
              value ?? <span class="soft">its clSetKernelArg was not found</span>,
            ])}
          />
        </section>
      )}
      <section aria-label="Arguments" class="arguments">
        <h3>Arguments</h3>
        <Facts
          rows={Object.entries(record.args).map(([name, value]) => [
            name,
            format.clipped(format.argument(value), LONGEST_ARGUMENT),
          ])}
        />
      </section>
      <section aria-label="Stack" class="frames">
        <h3>Stack</h3>
        {context.value && <Stack frames={context.value.stack} />}
        {context.error && (
          <p class="soft">
            <Prose text={context.error} />
          </p>
        )}
      </section>
    </div>
  );
}

function Stack({ frames }: { frames: StackFrame[] }) {
  if (frames.length === 0) return <p class="soft">This call has none. --call-sites takes every call's.</p>;
  const site = Math.max(
    frames.findIndex(({ is_site }) => is_site),
    0,
  );
  const list = (some: StackFrame[]) => (
    <ol>
      {some.map(({ label, file, is_site, text }, index) => (
        <li key={index} title={file ?? undefined} aria-current={is_site}>
          {label} {text && <code>{text}</code>}
        </li>
      ))}
    </ol>
  );
  return (
    <>
      {site > 0 && (
        <details>
          <summary>{format.counted(site, "frame")} in libraries</summary>
          {list(frames.slice(0, site))}
        </details>
      )}
      {list(frames.slice(site))}
    </>
  );
}

function Command(command: NonNullable<CallRecord["command"]>) {
  const { queued_ns, submit_ns, start_ns, end_ns, bytes, status, error } = command;
  const step = (ns: number | null, before: number | null) => (
    <>
      {format.moment(ns)} <span class="soft">+{format.time(between(before, ns))}</span>
    </>
  );
  const isTimed = status === "timed";
  return (
    <Facts
      rows={[
        !isTimed && [
          "Outcome",
          <span class="bad">{[NO_TIMES[status] ?? status, error].filter(Boolean).join(": ")}</span>,
        ],
        isTimed && ["Queued", format.moment(queued_ns)],
        isTimed && ["Submitted", step(submit_ns, queued_ns)],
        isTimed && ["Started", step(start_ns, submit_ns)],
        isTimed && ["Ended", step(end_ns, start_ns)],
        bytes !== null && ["Size", format.bytes(bytes)],
        ["Queue", `${command.queue} on ${command.device}`],
      ]}
    />
  );
}
