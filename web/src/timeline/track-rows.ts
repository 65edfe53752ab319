import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { backend, Shown } from "../data/backend";
import { Outdated, type Question } from "../data/questions";
import type { TrackRow } from "../data/slices";
import { length, type Times } from "./times";

/** The share of the view that is fetched beyond each side, so that a pan shows no blank edge. */
const MARGIN = 0.2;

/** Fetches the tracks' rows, one question at a time. Views that come and go meanwhile are never asked about. */
export function useTrackRows(tracks: number[], view: Times, width: number) {
  const margin = length(view) * MARGIN;
  const question: Question<"slices"> = {
    tracks,
    from_ns: Math.max(Math.floor(view.from - margin), 0),
    to_ns: Math.ceil(view.to + margin),
    pixel_ns: Math.ceil(length(view) / Math.max(width, 1)),
  };
  const [key, shown] = [JSON.stringify(question), useContext(Shown)];
  const [reply, setReply] = useState({ key: "", shown, rows: new Map<number, TrackRow[]>(), error: "" });
  const isAsking = useRef(false);
  useEffect(() => {
    if (isAsking.current || (reply.key === key && reply.shown === shown) || width <= 0) return;
    isAsking.current = true;
    const settle = (rows: Map<number, TrackRow[]>, error: string) => {
      isAsking.current = false;
      setReply({ key, shown, rows, error });
    };
    backend.ask("slices", question).then(
      (answer) => settle(new Map(tracks.map((track, index) => [track, answer[index] ?? []])), ""),
      (error: Error) => settle(reply.rows, error instanceof Outdated ? "" : error.message),
    );
  }, [key, shown, reply]);
  return { ...reply, isStale: reply.key !== key };
}
