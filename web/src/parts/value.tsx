import type { MarkedNumber } from "../data/figures";
import { type Format, share } from "../format";

function explanation(figure: MarkedNumber): string | undefined {
  switch (figure.basis) {
    case "measured":
      return undefined;
    case "sampled":
      return "Measured on a sample";
    case "estimated":
      return figure.error === null ? "An estimate" : "An estimate, within this margin 19 times in 20";
    case "unknown":
      return `Unknown. ${figure.reason}`;
  }
}

/** A figure with its mark: an estimate has a tilde and its error, and a sampled or unknown one is underlined. */
export function Value({ of: figure, format }: { of: MarkedNumber; format: Format }) {
  const isEstimate = figure.basis === "estimated" && figure.value !== null;
  return (
    <span class={`value ${figure.basis}`} title={explanation(figure)}>
      {isEstimate && "~"}
      {format(figure.value)}
      {isEstimate && figure.error !== null && ` ±${share(figure.error)}`}
    </span>
  );
}
