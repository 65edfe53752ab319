import { useEffect, useState } from "preact/hooks";
import { embedded } from "./embedded";
import type { Answer, Question, Topic } from "./questions";
import { served } from "./served";

const snapshot = document.querySelector("script#snapshot")?.textContent;

export const backend = snapshot ? embedded(JSON.parse(snapshot)) : served;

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
  const [reply, setReply] = useState<Asked<Answer<T>> & { key?: string }>({});
  useEffect(() => {
    if (question === null) return;
    const asking = new AbortController();
    backend.ask(topic, question, asking.signal).then(
      (value) => asking.signal.aborted || setReply({ key, value, latest: value }),
      (error: Error) => asking.signal.aborted || setReply({ key, error: error.message }),
    );
    return () => asking.abort();
  }, [key]);
  return reply.key === key ? reply : { latest: reply.latest };
}
