import type { Label } from "../data/generated";
import { readable } from "../data/kernels";
import { isTroubled, type Slice } from "../data/slices";

/** Finds whatever failed or never finished. */
export const TROUBLE = "is:failed";

export interface Search {
  labels: number[];
  troubled: boolean;
  /** Whether a slice matches. Undefined for an empty search, which finds everything. */
  matches: ((slice: Slice) => boolean) | undefined;
}

const spellings = (name: string) => [name.toLowerCase(), readable(name).toLowerCase()];

/** Each word is part of a name, `is:` and a kind, or `build:` and a build's id. A name that is matched whole excludes those matched in part. */
export function parseSearch(text: string, all: Label[]): Search {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const troubled = words.includes(TROUBLE);
  const fits = ({ name, kind, build }: Label) =>
    words.every(
      (word) => [`is:${kind}`, `build:${build}`].includes(word) || spellings(name).some((it) => it.includes(word)),
    );
  const found = [...all.entries()].filter(([, label]) => fits(label));
  const whole = found.filter(([, { name }]) => spellings(name).some((it) => words.includes(it)));
  const labels = new Set((whole.length ? whole : found).map(([index]) => index));
  const matches = ([, , , , state, label]: Slice) => labels.has(label) || (troubled && isTroubled(state));
  return { labels: [...labels], troubled, matches: words.length ? matches : undefined };
}
