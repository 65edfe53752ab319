// What a kernel would gain without each of its hot parts, as experiments measured it.

import type { KernelLines, Saving } from "../data/generated";
import * as format from "../format";
import { type Column, Table } from "../parts/table";
import type { Remark } from "./remarks";

/** Smaller savings are not remarked on beside their lines. */
const NOTABLE = 0.02;

function subject({ what, text, count }: Saving): string {
  if (what === "loop") return "the loop";
  if (what === "call" || what === "atomics") return `${text}()`;
  return count > 1 ? `${text}, with ${count - 1} like it,` : text;
}

function change(saving: Saving): string {
  const how = { coalesced: "were coalesced", cached: "always hit the cache" }[saving.what as string];
  return `${subject(saving)} ${how ?? "were gone"}`;
}

const span = ({ first_line: first, last_line: last }: Saving) => (first === last ? `${first}` : `${first}–${last}`);

function amount({ share, error }: Saving): string {
  return share === null ? "not measured" : `${format.share(share)} ± ${((error ?? 0) * 100).toFixed(1)}`;
}

function note(saving: Saving, all: Saving[]): string {
  const overlaps = saving.overlaps.flatMap(({ with: index, share }) => {
    const other = all[index];
    if (!other) return [];
    return `Does not add up with ${subject(other)} (${span(other)}): together they save ${format.share(share)}.`;
  });
  return [saving.reason, saving.is_slower && "That is slower.", ...overlaps].filter(Boolean).join(" ");
}

/** The clear savings of the parts that begin on a line. */
export function savingRemarks(savings: Saving[], { file, line }: { file: string; line: number }): Remark[] {
  return savings
    .filter((it) => it.file === file && it.first_line === line && (it.share ?? 0) > Math.max(NOTABLE, it.error ?? 0))
    .map((it) => ({
      brief: `saves ${format.percent(it.share ?? 0)} if ${it.what === "coalesced" || it.what === "cached" ? it.what : "gone"}`,
      full: `It would save ${amount(it)} if ${change(it)}. ${note(it, savings)}`.trim(),
    }));
}

interface Props {
  kernel: KernelLines;
  linkOf: (place: { file: string; line: number }) => string;
}

export function Savings({ kernel: { savings, experimented }, linkOf }: Props) {
  const rows = savings.filter((saving) => !saving.is_needless).sort((a, b) => (b.share ?? -1) - (a.share ?? -1));
  if (!rows.length || !experimented) return null;
  const columns: Column<Saving>[] = [
    { title: "Saves", key: ({ share }) => share, show: amount, isNumber: true },
    {
      title: "Lines",
      key: ({ first_line }) => first_line,
      show: (row) => <a href={linkOf({ file: row.file, line: row.first_line })}>{span(row)}</a>,
      isNumber: true,
    },
    { title: "If", show: change },
    { title: "Note", show: (row) => <span class="soft wraps">{note(row, savings)}</span> },
  ];
  return (
    <section class="savings" aria-label="Savings">
      <p class="soft">
        Savings were measured with one part off at a time, on a replay of dispatch {experimented.dispatch}.
      </p>
      <Table columns={columns} rows={rows} limit={6} />
    </section>
  );
}
