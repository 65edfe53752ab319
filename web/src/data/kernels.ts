import type { Label, Report } from "./generated";

export type Kernel = Report["kernels"][number];
/** The keys that identify a kernel in a report, a profile or the timeline's labels. */
export type KernelId = Pick<Label, "name" | "build" | "device">;

export const isSameKernel = (a: KernelId, b: KernelId) =>
  a.name === b.name && a.build === b.build && a.device === b.device;
