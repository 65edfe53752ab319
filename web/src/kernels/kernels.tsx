import { amend, link } from "../address";
import type { ViewProps } from "../app";
import { isSameKernel, type Kernel } from "../data/kernels";
import { Card } from "../parts/blocks";
import { Table } from "../parts/table";
import { kernelColumns, NoKernel, useKernelFilter } from "./choice";
import { Counters } from "./counters";
import { Durations } from "./durations";
import { Occupancy } from "./occupancy";
import { Roofline } from "./roofline";
import { Tuning } from "./tuning";

export function Kernels({ summary: { report, catalog, tunings }, address }: ViewProps) {
  const { kernels } = report;
  const [kernel, [listed, filter]] = [address.kernelAmong(kernels), useKernelFilter(kernels)];
  if (!kernel) return <NoKernel address={address} kernels={kernels} />;
  const hasNamesakes = kernels.some(({ name, build }) => name === kernel.name && build !== kernel.build);
  const sizes = kernel.sizes
    .slice(0, 3)
    .map(
      ({ global, local }) =>
        `global size ${global.join("×")}, in groups of ${local?.join("×") ?? "the driver's choice"}`,
    );
  return (
    <div class="page kernels">
      <Card title="Kernels" aside={filter}>
        <Table<Kernel>
          rows={listed}
          limit={8}
          isCurrent={(row) => row === kernel}
          ordering={[address.text("sort"), (sort) => amend({ sort })]}
          columns={kernelColumns(kernels, address)}
        />
      </Card>
      <div class="headline">
        <h1>{kernel.display_name}</h1>
        <p class="soft">
          {[kernel.device, ...sizes].join(" · ")}
          {kernel.sizes.length > sizes.length && " · and other sizes"}
        </p>
        <p>
          <a class="item" href={address.toKernel("source", kernel)}>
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
