// Choosing among a trace's kernels.

import { useState } from "preact/hooks";
import { type Address, link } from "../address";
import { isKnown } from "../data/figures";
import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { MarkedMeter, Missing } from "../parts/blocks";
import { type Column, marked, number, text } from "../parts/table";

/** A shorter list needs no filter. */
const MANY = 8;

/** Why the address leads to no kernel. */
export function NoKernel({ address, kernels }: { address: Address; kernels: Kernel[] }) {
  if (kernels.length === 0)
    return <Missing command="clscope doctor -- PROGRAM">No kernel was launched in this trace.</Missing>;
  return (
    <Missing>
      This trace has no launch of {address.text("kernel")}
      {address.text("build") && ` from build ${address.text("build")}`}.{" "}
      <a href={link(address.view)}>See its kernels</a>
    </Missing>
  );
}

/** Returns the kernels whose names have what is typed, and the field to type in. */
export function useKernelFilter(kernels: Kernel[]) {
  const [typed, setTyped] = useState("");
  const fits = (name: string) => name.toLowerCase().includes(typed.trim().toLowerCase());
  const field = kernels.length > MANY && (
    <input
      type="search"
      aria-label="Filter"
      placeholder="Filter"
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
  return [kernels.filter(({ name, display_name }) => fits(name) || fits(display_name)), field] as const;
}

/** The kernels' table. Source's list is sorted by the same columns. */
export function kernelColumns(kernels: Kernel[], address: Address): Column<Kernel>[] {
  const varies = (key: (row: Kernel) => unknown) => new Set(kernels.map(key)).size > 1;
  const columns: (Column<Kernel> | false)[] = [
    text(
      "Kernel",
      (row) => row.display_name,
      (row) => address.toKernel("kernels", row),
    ),
    {
      title: "Share",
      isNumber: true,
      key: (row) => row.figures.share.value,
      show: (row) => <MarkedMeter of={row.figures.share} />,
    },
    marked("Total", (row) => row.figures.total_ns, format.time),
    number("Count", (row) => row.count, format.count),
    marked("Min", (row) => row.figures.min_ns, format.time),
    marked("Median", (row) => row.figures.median_ns, format.time),
    marked("p95", (row) => row.figures.p95_ns, format.time),
    marked("Max", (row) => row.figures.max_ns, format.time),
    kernels.some((row) => isKnown(row.figures.occupancy)) &&
      marked("Occupancy", (row) => row.figures.occupancy, format.percent),
    kernels.some((row) => row.roofline) && text("Bound by", (row) => row.roofline?.bound ?? "–"),
    kernels.some((row) => row.untimed) && number("Not timed", (row) => row.untimed, format.count),
    varies((row) => row.device) && text("Device", (row) => row.device),
    varies((row) => row.build) && text("Build", (row) => row.build ?? ""),
  ];
  return columns.filter((column) => column !== false);
}
