// The rows of a long listing, in chunks. The browser lays out only those in view, and a new selection redraws only its own.

import type { ComponentChild } from "preact";
import { useMemo } from "preact/hooks";

const CHUNK = 40;
/** A shorter listing is quick enough to lay out whole. */
const LONG = 600;

interface Props<Item> {
  items: Item[];
  /** Draws an item. It may depend on the selection only through `isCurrent`, and on nothing else but `items` and `inputs`. */
  row: (item: Item, index: number, isCurrent: boolean) => ComponentChild;
  isCurrent: (item: Item) => boolean;
  inputs: unknown[];
}

/** A lazy chunk is laid out only near the screen. Firefox cannot scroll to a row in one, so the selection's is not. */
const Chunk = ({ rows, isLazy }: { rows: ComponentChild[]; isLazy: boolean }) => (
  <tbody class={isLazy ? "lazy" : ""} style={{ "--rows": rows.length }}>
    {rows}
  </tbody>
);

export function Rows<Item>({ items, row, isCurrent, inputs }: Props<Item>) {
  // Preact skips a component whose element is the same object as before. It does not skip a plain tag.
  const chunks = useMemo(
    () =>
      Array.from({ length: Math.ceil(items.length / CHUNK) }, (_, number) => {
        const first = number * CHUNK;
        const own = items.slice(first, first + CHUNK);
        const rows = own.map((item, at) => row(item, first + at, false));
        return { first, own, rows, plain: <Chunk key={first} rows={rows} isLazy={items.length > LONG} /> };
      }),
    [items, ...inputs],
  );
  return chunks.map(({ first, own, rows, plain }) => {
    if (!own.some(isCurrent)) return plain;
    const marked = own.map((item, at) => (isCurrent(item) ? row(item, first + at, true) : rows[at]));
    return <Chunk key={first} rows={marked} isLazy={false} />;
  });
}
