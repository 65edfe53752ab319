import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { embedded } from "./embedded";
import { parseExactly } from "./exact";
import type { Summary } from "./generated";
import { type Answer, Outdated, type Question, type Topic } from "./questions";
import { served } from "./served";

const [snapshot, calls] = ["snapshot", "calls"].map((id) => document.querySelector(`script#${id}`)?.textContent);

export const backend = snapshot ? embedded(JSON.parse(snapshot), () => parseExactly(calls ?? "[]")) : served;

/** The summary that is shown. With a new one, every question is asked again. */
export const Shown = createContext<Summary | undefined>(undefined);

export interface Asked<T> {
  /** The answer; undefined until it comes. */
  value?: T;
  /** The answer to an earlier question, for a view that should not go blank meanwhile. */
  latest?: T;
  error?: string;
}

/** Asks whenever the question changes. A null question is not asked. */
export function useAnswer<T extends Topic>(topic: T, question: Question<T> | null): Asked<Answer<T>> {
  const key = JSON.stringify(question);
  const shown = useContext(Shown);
  const [reply, setReply] = useState<Asked<Answer<T>> & { key?: string }>({});
  useEffect(() => {
    if (question === null) return;
    const asking = new AbortController();
    backend.ask(topic, question, asking.signal).then(
      (value) => asking.signal.aborted || setReply({ key, value, latest: value }),
      (error: Error) => asking.signal.aborted || error instanceof Outdated || setReply({ key, error: error.message }),
    );
    return () => asking.abort();
  }, [key, shown]);
  return reply.key === key ? reply : { latest: reply.latest };
}
