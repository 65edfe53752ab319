// What `tune` found for a kernel.

import type { Tuning as Found, TunedChange } from "../data/generated";
import * as format from "../format";
import { Card, Missing, Problems, Prose } from "../parts/blocks";
import { type Column, number, Table } from "../parts/table";

const times: format.Format = (gain) => (gain == null ? "–" : `${gain.toFixed(2)}×`);

const words = (title: string, of: (change: TunedChange) => string | null): Column<TunedChange> => ({
  title,
  show: (row) => (
    <span class="wraps">
      <Prose text={of(row) ?? ""} />
    </span>
  ),
});

function verdict({ changes, speedup, error, is_confirmed, problems, near_misses }: Found): string {
  if (changes.length === 0) {
    if (near_misses.length > 0) return "Nothing was clearly faster without a change in the output.";
    return problems.some(({ code }) => code === "tuning-cut-short")
      ? "Nothing was clearly faster, but the search did not finish."
      : "Nothing was clearly faster: keep what you have.";
  }
  const output =
    error === null
      ? "The output cannot vouch for it."
      : error
        ? `The output differs by up to ${error.toExponential(1)}.`
        : "The output is the same.";
  return `${speedup.toFixed(2)} times as fast${is_confirmed ? "" : ", unconfirmed"}. ${output}`;
}

export function Tuning({ found }: { found: Found | undefined }) {
  if (!found) {
    return (
      <Card title="Tuning">
        <Missing command="clscope tune TRACE --kernel NAME">
          This kernel has not been tuned. That needs a recording with --capture.
        </Missing>
      </Card>
    );
  }
  return (
    <Card title="Tuning" aside={`${format.counted(found.tried, "variant")} of dispatch ${found.dispatch}`}>
      <h3>{verdict(found)}</h3>
      {found.changes.length > 0 && (
        <Table<TunedChange>
          rows={found.changes}
          columns={[
            number("Gain", (row) => row.gain, times),
            words("Change", (row) => row.text),
            words("In the host's code", (row) => row.host),
            words("Assumes", (row) => row.assumes),
          ]}
        />
      )}
      {found.near_misses.map(({ text, gain, error }) => (
        <p key={text}>
          With a --tolerance: {gain.toFixed(2)} times as fast, with an error of {error.toExponential(1)}: {text}.
        </p>
      ))}
      {found.patch && <pre class="patch">{found.patch}</pre>}
      <Problems problems={found.problems} />
    </Card>
  );
}
