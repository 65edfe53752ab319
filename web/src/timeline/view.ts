import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Address, amend } from "../address";
import { confined, ordered, type Times } from "./times";

/** The delay before the address follows, in milliseconds. Browsers limit how often the address may change. */
const SETTLES_AFTER = 150;

export function timesIn(address: Address, fromName: string, toName: string): Times | null {
  const [from, to] = [address.number(fromName), address.number(toName)];
  return from === null || to === null ? null : ordered(from, to);
}

/** The stretch that is in view. It follows the address, and the address follows it once it comes to rest. */
export function useView(address: Address, end: number): [Times, (view: Times) => void] {
  const stored = timesIn(address, "from", "to");
  const [moving, setMoving] = useState<Times>();
  useLayoutEffect(() => setMoving(undefined), [stored?.from, stored?.to]);
  useEffect(() => {
    if (!moving) return;
    const store = () => new Address().view === address.view && amend({ ...ordered(moving.from, moving.to) });
    const timer = setTimeout(store, SETTLES_AFTER);
    return () => clearTimeout(timer);
  }, [moving]);
  return [moving ?? confined(stored ?? { from: 0, to: end }, end), (view) => setMoving(confined(view, end))];
}
