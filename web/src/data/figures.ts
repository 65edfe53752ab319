// Figures that carry how they were obtained. `Value` shows them.

import type { BareCost, Basis, Marked } from "./generated";

export type MarkedNumber = Marked<number>;

export const isKnown = ({ basis }: Basis) => basis !== "unknown";

/** The bare value, for sorting, thresholds and the lengths of bars. It is not for showing as a number. */
export const unmarked = (figure: MarkedNumber) => figure.value ?? 0;

/** A figure as a share of a measured whole. */
export const shareOf = (part: MarkedNumber, whole: MarkedNumber): MarkedNumber => ({
  ...part,
  value: part.value === null ? null : part.value / unmarked(whole),
});

/** A line's cost, with the basis that its kernel gives for it. */
export const markedCost = (cost: BareCost, basis: Basis): MarkedNumber => ({ ...basis, value: cost as number | null });

/** A line's bare cost, for ranking and shading lines. */
export const weight = (cost: BareCost) => (cost as number | null) ?? 0;
