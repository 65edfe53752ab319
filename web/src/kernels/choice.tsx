// Choosing among a trace's kernels.

import { useState } from "preact/hooks";
import { type Address, link } from "../address";
import type { Kernel } from "../data/kernels";
import { Missing } from "../parts/blocks";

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
