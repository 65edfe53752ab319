// An exported page works out some answers itself. They must be the server's.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { embedded } from "../src/data/embedded";
import { parseExactly } from "../src/data/exact";
import type { Question, Summary } from "../src/data/generated";
import { isSlice, type TrackRow } from "../src/data/slices";
import { ask, exported, serve, stored } from "./support";

const ROUNDS = 25;
const TRACES = ["advice", "failures", "openmm", "paused", "processes", "ranks", "sampled", "threads"];

/** Park and Miller's generator. */
function seeded() {
  let state = 1;
  return <T>(choices: T[]): T => {
    state = (state * 48271) % 0x7fffffff;
    return choices[state % choices.length] as T;
  };
}

function* questions({ catalog, report }: Summary, tracks: TrackRow[][]): Generator<Question> {
  const pick = seeded();
  // The edges of events are where two implementations differ.
  const slices = tracks.flat(2).filter(isSlice);
  const moment = () => Math.max(pick(slices)[pick([0, 1] as const)] + pick([-1, 0, 0, 1]), 0);
  for (let round = 0; round < ROUNDS; round++) {
    const [from_ns = 0, to_ns = 0] = [moment(), moment()].sort((a, b) => a - b);
    const [[start, , , , , label, call], kernel] = [pick(slices), pick([null, null, ...report.kernels.slice(0, 3)])];
    yield { ask: "range", from_ns, to_ns };
    yield { ask: "process_range", from_ns, to_ns, process: pick([...report.processes.keys()]) };
    yield { ask: "memory", at_ns: pick([from_ns, to_ns]), until_ns: pick([null, from_ns, to_ns]) };
    yield {
      ask: "find",
      labels: [label, pick([...catalog.labels.keys()])].slice(pick([0, 1, 2])),
      troubled: pick([false, true]),
      past: pick([null, [start, call]]),
      backwards: pick([false, true]),
    };
    yield {
      ask: "calls",
      name: pick(["", "", "enqueue", "clSet*arg", " Finish ", "nothing"]),
      kernel: kernel?.name ?? null,
      build: pick([null, kernel?.build ?? null]),
      failed: pick([false, false, true]),
      from_ns: pick([0, from_ns]),
      to_ns: pick([null, to_ns]),
      page: pick([0, 0, 1]),
    };
  }
}

/** The part of an answer that both must have alike. */
function essence({ ask }: Question, answer: unknown): unknown {
  type Row = { label: number; total_ns: number };
  if (ask.endsWith("range")) return (answer as Row[]).sort((a, b) => b.total_ns - a.total_ns || a.label - b.label);
  if (ask !== "calls") return answer;
  const { rows, total, more } = answer as { rows: { call: number }[]; total: number; more: boolean };
  return { calls: rows.map(({ call }) => call), total, more };
}

for (const name of [...TRACES.map((name) => `${name}.clscope`), "imported.atp"]) {
  test(`an exported page answers as the server does, on ${name}`, async () => {
    const html = readFileSync(new URL(exported(stored(name)).url), "utf8");
    const data = (id: string) => html.split(`id="${id}">`)[1]?.split("</script>")[0] ?? "";
    const [snapshot, url] = [JSON.parse(data("snapshot")), await serve(stored(name))];
    const page = embedded(snapshot, () => parseExactly(data("calls")));
    let compared = 0;
    for (const question of questions(snapshot.summary, snapshot.tracks)) {
      const own = await page.ask(question.ask, question).catch((error) => {
        assert.match(error.message, /^This file /);
      });
      if (own === undefined || (own && "lacks" in own)) continue;
      const served = await (await ask(url, question)).json();
      assert.deepEqual([question, essence(question, own)], [question, essence(question, served)]);
      compared++;
    }
    assert(compared >= ROUNDS * 3, `only ${compared} were answered`);
  });
}
