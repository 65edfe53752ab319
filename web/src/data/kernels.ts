import type { Catalog, Label, Report } from "./generated";

export type Kernel = Report["kernels"][number];
/** The keys that identify a kernel in a report, a profile or the timeline's labels. */
export type KernelId = Pick<Label, "name" | "build" | "device">;

export const isSameKernel = (a: KernelId, b: KernelId) =>
  a.name === b.name && a.build === b.build && a.device === b.device;

let demangled = new Map<string, string | undefined>();

/** Takes the trace's names, before anything is shown. */
export function learnNames(catalog: Catalog) {
  demangled = new Map(Object.entries(catalog.demangled));
}

/** A name as a person reads it. Only a kernel's mangled name changes. */
export const readable = (name: string) => demangled.get(name) ?? name;
