// One call in full: its arguments, where it was made, and what became of its command.

import { readable } from "../data/kernels";
import { link } from "../address";
import { type Asked, backend } from "../data/backend";
import type { CallRecord, Inspection } from "../data/generated";
import * as format from "../format";
import { Await, Facts, Missing } from "./blocks";

const LONGEST_ARGUMENT = 2000;

const NO_TIMES: Record<string, string> = {
  failed: "It failed",
  refused: "The driver refused to give its times",
  implausible: "The driver's times cannot be true",
  "no-event": "Its function returns no event, so it has no times",
  skipped: "--overhead or --time-every did not choose it to be timed",
  unfinished: "It had not finished when the recording ended",
};

export const outcome = ({ result, error, returned }: CallRecord) =>
  result === null ? "did not return" : (error ?? (returned === undefined ? "CL_SUCCESS" : format.argument(returned)));

export const between = (from: number | null | undefined, to: number | null | undefined) =>
  from == null || to == null ? null : to - from;

export function CallDetails({ asked }: { asked: Asked<Inspection | null> }) {
  const reason = backend.omissions.length ? "This file does not keep that call's arguments." : "There is no such call.";
  return <Await asked={asked}>{(found) => (found ? <Details {...found} /> : <Missing>{reason}</Missing>)}</Await>;
}

function Details({ call, record, command, waits_for }: Inspection) {
  const awaited = waits_for.map(({ call, name }) => (
    <a key={call} class="item" href={link("timeline", { call })}>
      {readable(name)}
    </a>
  ));
  return (
    <div class="details">
      <section aria-label="Call">
        <h3>
          <a href={link("timeline", { call })}>{record.name}</a>
        </h3>
        <Facts
          rows={[
            ["Result", <span class={record.error || record.end_ns === null ? "bad" : ""}>{outcome(record)}</span>],
            ["Began", format.moment(record.start_ns)],
            ["Took", format.time(between(record.start_ns, record.end_ns))],
            ["Thread", `${record.thread} of process ${record.process}`],
            [
              "Call site",
              record.site ? format.site(record.site) : <span class="soft">--call-sites gives every call one</span>,
            ],
            awaited.length > 0 && ["Waits for", awaited],
          ]}
        />
      </section>
      {record.command && command && (
        <section aria-label="Command">
          <h3>
            {record.kernel ? <a href={link("kernels", { kernel: record.kernel })}>{readable(record.kernel)}</a> : command.name}
          </h3>
          <Command {...record.command} />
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
    </div>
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
