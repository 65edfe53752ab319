// Answers from what `export --to html` put in the page. That is small enough for plain scans. A question that it cannot
// answer as the server would is refused, with the reason.

import { hasGoneWrong } from "./calls";
import type { Durations, Found, Inspection, MemoryListing, RangeRow, Source, Summary } from "./generated";
import { readable } from "./kernels";
import type { Answer, Backend, Question, Topic } from "./questions";
import { isOwned, isSlice, isTroubled, type TrackRow } from "./slices";

type Kept<T> = { answer: T } | { refusal: string };
type Life = [created: number, gone: number, bytes: number];

export interface Snapshot {
  summary: Summary;
  tracks: TrackRow[][];
  /** Whether some slices stand for several events. */
  is_merged: boolean;
  /** Every memory object, in the order of `memory`'s. */
  lives: Life[] | null;
  comparison: Kept<Answer<"comparison">>;
  memory: Kept<MemoryListing>;
  profile: Kept<Answer<"profile">>;
  durations: Kept<Record<number, Durations>>;
  route: Kept<Answer<"route">>;
  device_stacks: Kept<Answer<"device_stacks">>;
  sources: Source[];
  lacks_calls: string | null;
  has_all_failed: boolean;
  omissions: string[];
}

const CALLS_PER_PAGE = 100;

function refuse(reason: string): never {
  throw new Error(`${reason} \`clscope view\` shows it all.`);
}

function kept<T>(part: Kept<T>): T {
  if ("refusal" in part) throw new Error(part.refusal);
  return part.answer;
}

const within = (row: TrackRow, from: number, to: number) => row.filter(([start, end]) => end >= from && start < to);

export function embedded(snapshot: Snapshot, parseCalls: () => Inspection[]): Backend {
  let parsed: Inspection[] | undefined;
  const inspections = () => {
    parsed ??= parseCalls();
    return parsed;
  };
  const lacksCall = () => (snapshot.lacks_calls ? refuse("This file does not keep that call's arguments.") : null);
  const answers: { [T in Topic]: (question: Question<T>) => Answer<T> } = {
    summary: () => snapshot.summary,
    profile: () => kept(snapshot.profile),
    comparison: () => kept(snapshot.comparison),
    device_stacks: () => kept(snapshot.device_stacks),
    route: ({ from_ns }) => (from_ns ? refuse("This file has only the path's first stretch.") : kept(snapshot.route)),
    source: ({ build }) =>
      snapshot.sources.find((source) => source.build === build) ??
      (snapshot.summary.report.builds.some((row) => row.build === build)
        ? refuse("This file lacks the source.")
        : null),
    durations: ({ label }) => kept(snapshot.durations)[label] ?? { min_ns: 0, max_ns: 0, histogram: [], moments: [] },
    call: ({ call }) => inspections().find((inspection) => inspection.call === call) ?? lacksCall(),
    context: () => refuse("This file keeps no call's stack, or launch's arguments."),
    enqueued: () => refuse("This file does not keep what each range enqueued."),
    slices: ({ tracks, from_ns, to_ns }) =>
      tracks.map((track) => (snapshot.tracks[track] ?? []).map((row) => within(row, from_ns, to_ns))),
    range: (question) => summarise(snapshot, question),
    process_range: (question) => summarise(snapshot, question, question.process),
    find: (question) => find(snapshot, question),
    calls: (question) => calls(snapshot, inspections(), question),
    memory: (question) => memory(snapshot, question),
  };
  return {
    omissions: snapshot.omissions,
    ask: async (topic, question) => answers[topic](question),
    follow: (listen) => listen({ summary: snapshot.summary }),
  };
}

/** Each track that has calls, commands or ranges, with its index and its rows. */
const eventTracks = ({ summary, tracks }: Snapshot) =>
  summary.catalog.tracks.flatMap((track, index) =>
    isOwned(track) ? [{ track, index, rows: tracks[index] ?? [] }] : [],
  );

function summarise(snapshot: Snapshot, { from_ns, to_ns }: Question<"range">, process?: number): RangeRow[] {
  const rows = new Map<number, RangeRow>();
  const own = eventTracks(snapshot).filter(({ track }) => [undefined, track.process].includes(process));
  for (const [start, end, count, busy, , label] of within(
    own.flatMap(({ rows }) => rows.flat()),
    from_ns,
    to_ns,
  ).filter(isSlice)) {
    if (count > 1 && snapshot.is_merged) refuse("This file has merged some of these events, so it cannot sum them.");
    const row = rows.get(label) ?? { label, count: 0, total_ns: 0 };
    const inside = Math.min(busy, Math.min(end, to_ns) - Math.max(start, from_ns));
    rows.set(label, { label, count: row.count + count, total_ns: row.total_ns + inside });
  }
  return [...rows.values()].sort((a, b) => b.total_ns - a.total_ns);
}

function find(snapshot: Snapshot, { labels, troubled, past, backwards }: Question<"find">): Found | null {
  const wanted = new Set(labels);
  const since = (start: number, call: number, [otherStart, otherCall]: [number, number]) =>
    start - otherStart || call - otherCall;
  let nearest: Found | null = null;
  for (const { index: track, rows } of eventTracks(snapshot)) {
    for (const [start_ns, end_ns, , , state, label, call] of rows.flat().filter(isSlice)) {
      const matches = wanted.has(label) || (troubled && isTroubled(state));
      if (!matches || (past && since(start_ns, call, past) * (backwards ? -1 : 1) <= 0)) continue;
      // A command with no times ties with its enqueue. The later track then counts as later.
      const isEarlier: boolean = !!nearest && since(start_ns, call, [nearest.start_ns, nearest.call]) < 0;
      if (!nearest || isEarlier !== backwards) nearest = { track, start_ns, end_ns, call };
    }
  }
  if (!nearest && !past && snapshot.is_merged) refuse("Nothing matches, but this file has merged short events.");
  return nearest;
}

const escaped = (text: string) => text.replace(/[^\w\s]/g, "\\$&");

function calls(snapshot: Snapshot, all: Inspection[], wanted: Question<"calls">): Answer<"calls"> {
  const name = new RegExp(wanted.name.trim().split("*").map(escaped).join(".*"), "i");
  const matching = all.filter(
    ({ record }) =>
      name.test(record.name) &&
      (wanted.kernel === null || [record.kernel, readable(record.kernel ?? "")].includes(wanted.kernel)) &&
      (wanted.build === null || record.build === wanted.build) &&
      (!wanted.failed || hasGoneWrong(record)) &&
      record.start_ns >= wanted.from_ns &&
      record.start_ns < (wanted.to_ns ?? Infinity),
  );
  const end = (wanted.page + 1) * CALLS_PER_PAGE;
  const rows = matching.slice(end - CALLS_PER_PAGE, end).map(({ call, record }) => ({ call, record }));
  const lacks = wanted.failed && snapshot.has_all_failed ? null : snapshot.lacks_calls;
  return { rows, more: matching.length > end, total: matching.length, ...(lacks && { lacks }) };
}

function memory(snapshot: Snapshot, { at_ns, until_ns }: Question<"memory">): MemoryListing {
  const all = kept(snapshot.memory);
  if (at_ns === null) return all;
  const lives = snapshot.lives ?? refuse("This file has too many memory objects to keep when each was live.");
  const [from, to] = [Math.min(at_ns, until_ns ?? at_ns), Math.max(at_ns, until_ns ?? at_ns)];
  const liveAt = (ns: number) => (life: Life) => life[0] <= ns && ns < life[1];
  const bytes = (some: Life[]) => some.reduce((sum, life) => sum + life[2], 0);
  const [was, is] = [liveAt(from), until_ns === null ? () => false : liveAt(to)];
  const isSelected = (life?: Life) => !!life && was(life) !== is(life);
  const selected = lives.filter(isSelected);
  const change = {
    before_bytes: bytes(lives.filter(was)),
    after_bytes: bytes(lives.filter(is)),
    added_bytes: bytes(selected.filter(is)),
    removed_bytes: bytes(selected.filter(was)),
    transient: lives.filter(([created, gone]) => from < created && gone <= to).length,
  };
  const seesReleases = all.selected_bytes !== null;
  return {
    ...all,
    objects: all.objects.filter((_, index) => isSelected(lives[index])),
    selected: selected.length,
    selected_bytes: seesReleases ? bytes(selected) : null,
    change: seesReleases && until_ns !== null ? change : null,
  };
}
