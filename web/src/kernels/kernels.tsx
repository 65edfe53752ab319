import { link, naming } from "../address";
import type { ViewProps } from "../app";
import { isKnown } from "../data/figures";
import { isSameKernel, type Kernel } from "../data/kernels";
import * as format from "../format";
import { Card, MarkedMeter } from "../parts/blocks";
import { type Column, marked, number, Table, text } from "../parts/table";
import { NoKernel, useKernelFilter } from "./choice";
import { Counters } from "./counters";
import { Durations } from "./durations";
import { Occupancy } from "./occupancy";
import { Roofline } from "./roofline";
import { Tuning } from "./tuning";

export function Kernels({ summary: { report, catalog, tunings }, address }: ViewProps) {
  const { kernels } = report;
  const [kernel, [listed, filter]] = [address.kernelAmong(kernels), useKernelFilter(kernels)];
  if (!kernel) return <NoKernel address={address} kernels={kernels} />;
  const varies = (key: (row: Kernel) => unknown) => new Set(kernels.map(key)).size > 1;
  const optional: (Column<Kernel> | false)[] = [
    kernels.some((row) => isKnown(row.figures.occupancy)) &&
      marked("Occupancy", (row) => row.figures.occupancy, format.percent),
    kernels.some((row) => row.roofline) && text("Bound by", (row) => row.roofline?.bound ?? "–"),
    kernels.some((row) => row.untimed) && number("Not timed", (row) => row.untimed, format.count),
    varies((row) => row.device) && text("Device", (row) => row.device),
    varies((row) => row.build) && text("Build", (row) => row.build ?? ""),
  ];
  const hasNamesakes = kernels.some(({ name, build }) => name === kernel.name && build !== kernel.build);
  const sizes = kernel.sizes
    .slice(0, 3)
    .map(({ global, local }) => `${global.join("×")} in groups of ${local?.join("×") ?? "the driver's choice"}`);
  return (
    <div class="page kernels">
      <Card title="Kernels" aside={filter}>
        <Table<Kernel>
          rows={listed}
          limit={8}
          isCurrent={(row) => row === kernel}
          columns={[
            text(
              "Kernel",
              (row) => row.display_name,
              (row) => link("kernels", naming(row)),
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
            ...optional.filter((column) => column !== false),
          ]}
        />
      </Card>
      <div class="headline">
        <h1>{kernel.display_name}</h1>
        <p class="soft">
          {[kernel.device, ...sizes].join(" · ")}
          {kernel.sizes.length > sizes.length && " · and other sizes"}
        </p>
        <p>
          <a class="item" href={link("source", naming(kernel))}>
            Source
          </a>
          <a
            class="item"
            href={link("timeline", {
              search: `is:kernel ${kernel.name}${hasNamesakes ? ` build:${kernel.build}` : ""}`,
              at: 0,
            })}
          >
            Timeline
          </a>
          <a class="item" href={link("calls", { kernel: kernel.name, build: kernel.build })}>
            Calls
          </a>
        </p>
      </div>
      <div class="grid">
        <Durations
          label={catalog.labels.findIndex((label) => label.kind === "kernel" && isSameKernel(label, kernel))}
        />
        <Roofline kernel={kernel} kernels={kernels} />
        <Occupancy {...kernel.resources} />
      </div>
      <Tuning found={tunings.find((tuning) => isSameKernel(tuning, kernel))} />
      <Counters kernel={kernel} />
    </div>
  );
}
