// Answers from what `export --to html` put in the page. That is small enough for plain scans.

import type {
  BlockRow,
  CallsPage,
  Comparison,
  Durations,
  Found,
  Inspection,
  MemoryListing,
  PathSegments,
  Profile,
  RangeRow,
  Source,
  Summary,
} from "./generated";
import type { Answer, Backend, Question, Topic } from "./questions";
import type { TrackRow } from "./slices";
import { isSlice, isTroubled } from "./slices";

export interface Snapshot {
  summary: Summary;
  profile: Profile;
  comparison: Comparison | null;
  route: PathSegments;
  sources: Source[];
  durations: Record<number, Durations>;
  tracks: TrackRow[][];
  calls: Inspection[];
  memory: MemoryListing;
  omissions: string[];
}

const CALLS_PER_PAGE = 100;

const within = (row: TrackRow, from: number, to: number) => row.filter(([start, end]) => end >= from && start < to);

export function embedded(snapshot: Snapshot): Backend {
  const answers: { [T in Topic]: (question: Question<T>) => Answer<T> } = {
    summary: () => snapshot.summary,
    profile: () => snapshot.profile,
    comparison: () => snapshot.comparison,
    route: () => snapshot.route,
    source: ({ build }) => snapshot.sources.find((source) => source.build === build) ?? null,
    durations: ({ label }) => snapshot.durations[label] ?? { min_ns: 0, max_ns: 0, histogram: [], moments: [] },
    call: ({ call }) => snapshot.calls.find((inspection) => inspection.call === call) ?? null,
    slices: ({ tracks, from_ns, to_ns }) =>
      tracks.map((track) => (snapshot.tracks[track] ?? []).map((row) => within(row, from_ns, to_ns))),
    range: (question) => summarise(snapshot, question),
    find: (question) => find(snapshot, question),
    calls: (question) => calls(snapshot, question),
    memory: (question) => memory(snapshot.memory, question),
  };
  return { omissions: snapshot.omissions, ask: async (topic, question) => answers[topic](question) };
}

function summarise({ tracks }: Snapshot, { from_ns, to_ns }: Question<"range">): RangeRow[] {
  const rows = new Map<number, RangeRow>();
  for (const [start, end, count, busy, , label] of within(tracks.flat(2), from_ns, to_ns).filter(isSlice)) {
    const row = rows.get(label) ?? { label, count: 0, total_ns: 0 };
    const inside = Math.min(busy, Math.min(end, to_ns) - Math.max(start, from_ns));
    rows.set(label, { label, count: row.count + count, total_ns: row.total_ns + inside });
  }
  return [...rows.values()].sort((a, b) => b.total_ns - a.total_ns);
}

function find({ tracks }: Snapshot, { labels, troubled, past, backwards }: Question<"find">): Found | null {
  const wanted = new Set(labels);
  const isBeyond = (start: number, call: number, [otherStart, otherCall]: [number, number]) =>
    (start - otherStart || call - otherCall) * (backwards ? -1 : 1) > 0;
  let nearest: Found | null = null;
  for (const [track, rows] of tracks.entries()) {
    for (const [start_ns, end_ns, , , state, label, call] of rows.flat().filter(isSlice)) {
      const matches = wanted.has(label) || (troubled && isTroubled(state));
      if (!matches || (past && !isBeyond(start_ns, call, past))) continue;
      if (!nearest || isBeyond(nearest.start_ns, nearest.call, [start_ns, call])) {
        nearest = { track, start_ns, end_ns, call };
      }
    }
  }
  return nearest;
}

function calls(snapshot: Snapshot, wanted: Question<"calls">): CallsPage {
  const rows = snapshot.calls.filter(
    ({ record }) =>
      record.name.toLowerCase().includes(wanted.name.toLowerCase()) &&
      (wanted.kernel === null || record.kernel === wanted.kernel) &&
      (!wanted.failed || record.error !== null || record.end_ns === null) &&
      record.start_ns >= wanted.from_ns &&
      record.start_ns < (wanted.to_ns ?? Infinity),
  );
  const end = (wanted.page + 1) * CALLS_PER_PAGE;
  return { rows: rows.slice(end - CALLS_PER_PAGE, end), more: rows.length > end };
}

function memory(all: MemoryListing, { at_ns, until_ns }: Question<"memory">): MemoryListing {
  if (at_ns === null) return all;
  // What was never released goes when the last process does.
  const end = all.curve.at(-1)?.ns ?? Infinity;
  const liveAt = (ns: number) => (object: BlockRow) => object.created_ns <= ns && ns < (object.released_ns ?? end);
  const bytes = (objects: BlockRow[]) => objects.reduce((sum, { bytes, parent }) => sum + ((!parent && bytes) || 0), 0);
  const [was, is] = [liveAt(at_ns), until_ns === null ? () => false : liveAt(until_ns)];
  const objects = all.objects.filter((object) => was(object) !== is(object));
  const cameAndWent = (object: BlockRow) =>
    at_ns < object.created_ns && object.created_ns <= (until_ns ?? at_ns) && !is(object);
  const change = {
    before_bytes: bytes(all.objects.filter(was)),
    after_bytes: bytes(all.objects.filter(is)),
    added_bytes: bytes(objects.filter(is)),
    removed_bytes: bytes(objects.filter(was)),
    transient: all.objects.filter(cameAndWent).length,
  };
  const selected_bytes = all.selected_bytes === null ? null : bytes(objects);
  return { ...all, objects, selected: objects.length, selected_bytes, change: until_ns === null ? null : change };
}
