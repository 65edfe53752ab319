/** A stretch of the run, in nanoseconds. */
export interface Times {
  from: number;
  to: number;
}

const SHORTEST = 20;

export const length = ({ from, to }: Times) => to - from;
export const ordered = (a: number, b: number): Times => ({
  from: Math.round(Math.min(a, b)),
  to: Math.round(Math.max(a, b)),
});

/** The nearest stretch that can be shown of a run that ends at `end`. */
export function confined(times: Times, end: number): Times {
  const span = Math.max(Math.min(length(times), end), SHORTEST);
  const from = Math.max(Math.min((times.from + times.to - span) / 2, end - span), 0);
  return { from, to: from + span };
}

/** Scales a stretch. The moment `about`, from 0 to 1 across it, stays where it is. */
export function zoomed(times: Times, factor: number, about = 0.5): Times {
  const span = Math.max(length(times) * factor, SHORTEST);
  const from = times.from + (length(times) - span) * about;
  return { from, to: from + span };
}

export const panned = (times: Times, share: number): Times => ({
  from: times.from + length(times) * share,
  to: times.to + length(times) * share,
});
