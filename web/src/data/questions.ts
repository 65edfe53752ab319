// All that the page can ask, with the answers.

import type * as Generated from "./generated";

export type Topic = Generated.Question["ask"];
export type Question<T extends Topic> = Omit<Extract<Generated.Question, { ask: T }>, "ask">;
/** In an exported page, a list of calls says what it `lacks`. */
export type Answer<T extends Topic> = (Generated.Answers & { calls: { lacks?: string } })[T];

export interface Backend {
  ask<T extends Topic>(topic: T, question: Question<T>, signal?: AbortSignal): Promise<Answer<T>>;
  /** A sentence for each kind of detail that the back end lacks. */
  omissions: string[];
  /** Tells of the trace at once, and again whenever it changes. */
  follow(listen: (news: Partial<News>) => void): void;
}

export interface News {
  summary: Generated.Summary;
  /** An exported page has none. */
  state: Generated.TraceState;
  /** Why the server has not been heard from; empty if it has. */
  silence: string;
}

/** The answer is about another edition of the trace than the summary. The question is asked again with the next summary. */
export class Outdated extends Error {}
