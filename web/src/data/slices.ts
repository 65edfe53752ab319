// What a track's rows hold.

import type { Slice as Item, Track } from "./generated";

/** One event, or all that begin in a pixel. The label and the call are the longest one's, and the state the worst. */
export type Slice = Extract<Item, { length: 7 }>;
/** A counter's value over a stretch of time. */
export type Level = Extract<Item, { length: 3 }>;
/** One row of a track, in which nothing overlaps. */
export type TrackRow = Item[];

export const isSlice = (item: Item): item is Slice => item.length > 3;

export const STATES = ["done", "not timed", "unfinished", "failed"] as const;
export const isTroubled = (state: number) => state >= STATES.indexOf("unfinished");

/** Whether a track has calls, commands or ranges that no other track has. */
export const isOwned = (track: Track): track is Track & { kind: "ranges" | "thread" | "queue" } =>
  ["ranges", "thread", "queue"].includes(track.kind);
