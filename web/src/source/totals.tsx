// The cost of a kernel's loops and functions.

import { markedCost, weight } from "../data/figures";
import type { KernelLines, Region } from "../data/generated";
import * as format from "../format";
import { marked, Table, text } from "../parts/table";

interface Props {
  kernel: KernelLines;
  linkOf: (place: { file: string; line: number }) => string;
}

export function Totals({ kernel: { loops, functions, bases }, linkOf }: Props) {
  const rows = [
    ...functions.map((region) => ({ ...region, name: `${region.function}()` })),
    ...loops.map((region) => ({ ...region, name: `a loop in ${region.function}` })),
  ].filter(({ share }) => weight(share));
  if (rows.length < 2) return null;
  return (
    <details class="savings" aria-label="Loops and functions">
      <summary>Loops and functions</summary>
      <Table<Region & { name: string }>
        rows={rows.sort((a, b) => weight(b.share) - weight(a.share))}
        limit={8}
        columns={[
          marked("Share", (row) => markedCost(row.share, bases.share), format.share),
          text(
            "Lines",
            (row) => `${format.fileName(row.file)}:${row.first_line}–${row.last_line}`,
            (row) => linkOf({ file: row.file, line: row.first_line }),
          ),
          text("What", (row) => row.name),
        ]}
      />
    </details>
  );
}
