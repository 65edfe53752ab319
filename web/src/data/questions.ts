// All that the page can ask, with the answers.

import type * as Generated from "./generated";

export type Topic = Generated.Question["ask"];
export type Question<T extends Topic> = Omit<Extract<Generated.Question, { ask: T }>, "ask">;
export type Answer<T extends Topic> = Generated.Answers[T];

export interface Backend {
  ask<T extends Topic>(topic: T, question: Question<T>, signal?: AbortSignal): Promise<Answer<T>>;
  /** A sentence for each kind of detail that the back end lacks. */
  omissions: string[];
}
