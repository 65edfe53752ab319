// The view and its selection live in the URL's fragment, as in `#timeline?call=12`.

import { useEffect, useState } from "preact/hooks";
import type { Place } from "./data/generated";
import type { KernelId } from "./data/kernels";

export type Settings = Record<string, string | number | null | undefined>;

export class Address {
  readonly view: string;
  private readonly settings: URLSearchParams;

  constructor(fragment = location.hash) {
    const [view, query] = fragment.slice(1).split("?");
    this.view = view || "overview";
    this.settings = new URLSearchParams(query);
  }

  text(name: string): string | null {
    return this.settings.get(name);
  }

  /** A numeric setting. Anything but a whole number that is not negative counts as absent. */
  number(name: string): number | null {
    const number = Number(this.text(name) || NaN);
    return Number.isSafeInteger(number) && number >= 0 ? number : null;
  }

  /** The kernel that the address names, or the first if it names none. */
  kernelAmong<T extends KernelId>(kernels: T[]): T | undefined {
    const agrees = (name: string, value: string | null) => [null, value].includes(this.text(name));
    return kernels.find(
      ({ name, build, device }) => agrees("kernel", name) && agrees("build", build) && agrees("device", device),
    );
  }

  /** A link to a kernel that keeps the order of the list. */
  toKernel(view: string, kernel: KernelId): string {
    return link(view, { ...naming(kernel), sort: this.text("sort") });
  }

  with(changes: Settings): string {
    return link(this.view, { ...Object.fromEntries(this.settings), ...changes });
  }
}

export function link(view: string, settings: Settings = {}): string {
  const given = Object.entries(settings).flatMap(([name, value]) =>
    value == null || value === "" ? [] : [[name, `${value}`]],
  );
  return given.length ? `#${view}?${new URLSearchParams(given)}` : `#${view}`;
}

export const naming = ({ name, build, device }: KernelId): Settings => ({ kernel: name, build, device });

/** The view that shows a place best. */
export function linkTo({ call, first_ns, kernel, build, device, file, line }: Place): string | undefined {
  if (kernel !== null) return link(line === null ? "kernels" : "source", { kernel, build, device, file, line });
  return call === null ? undefined : link("timeline", { search: call, at: first_ns ?? 0 });
}

/** Changes the selection without adding to the history. */
export function amend(changes: Settings) {
  history.replaceState(null, "", new Address().with(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useAddress(): Address {
  const [fragment, setFragment] = useState(location.hash);
  useEffect(() => {
    const read = () => setFragment(location.hash);
    read();
    addEventListener("hashchange", read);
    return () => removeEventListener("hashchange", read);
  }, []);
  return new Address(fragment);
}
