import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { MarkedNumber } from "../data/figures";
import { count, type Format } from "../format";
import { keepInView } from "./hooks";
import { Value } from "./value";

export interface Column<Row> {
  title: string;
  show: (row: Row) => ComponentChildren;
  /** What the column is sorted by. Numbers start with the greatest. */
  key?: (row: Row) => string | number | null;
  isNumber?: boolean;
}

export function text<Row>(
  title: string,
  key: (row: Row) => string,
  href?: (row: Row) => string | undefined,
): Column<Row> {
  return { title, key, show: (row) => (href?.(row) ? <a href={href(row)}>{key(row)}</a> : key(row)) };
}

export function number<Row>(title: string, key: (row: Row) => number | null, format: Format): Column<Row> {
  return { title, key, show: (row) => format(key(row)), isNumber: true };
}

export function marked<Row>(title: string, figure: (row: Row) => MarkedNumber, format: Format): Column<Row> {
  return {
    ...number(title, (row) => figure(row).value, format),
    show: (row) => <Value of={figure(row)} format={format} />,
  };
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** The number of rows shown at first. More are shown on request. */
  limit?: number;
  isCurrent?: (row: Row) => boolean;
}

export function Table<Row>({ columns, rows, limit = 100, isCurrent }: Props<Row>) {
  const [order, setOrder] = useState<{ title: string; descending: boolean }>();
  const [extra, setExtra] = useState(0);
  const key = columns.find(({ title }) => title === order?.title)?.key;
  const sorted = key ? [...rows].sort((a, b) => compare(key(a), key(b), order?.descending)) : rows;
  const shown = sorted.filter((row, index) => index < limit + extra || isCurrent?.(row));
  const hidden = rows.length - shown.length;

  const heading = ({ title, key, isNumber }: Column<Row>) => {
    const isSorted = order?.title === title;
    const sort = () => setOrder({ title, descending: isSorted ? !order.descending : !!isNumber });
    const direction = order?.descending ? "descending" : "ascending";
    return (
      <th key={title} class={isNumber ? "number" : ""} aria-sort={isSorted ? direction : undefined}>
        {key ? (
          <button type="button" onClick={sort}>
            {title}
          </button>
        ) : (
          title
        )}
      </th>
    );
  };
  return (
    <div class="table">
      <table>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {shown.map((row, index) => (
            <tr key={index} aria-current={isCurrent?.(row)} ref={isCurrent?.(row) ? keepInView : null}>
              {columns.map(({ title, show, isNumber, key }) => (
                <td key={title} class={isNumber ? "number" : ""} title={tip(key?.(row))}>
                  {show(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {hidden > 0 && (
        <button type="button" class="more" onClick={() => setExtra(extra + 200)}>
          {count(hidden)} more
        </button>
      )}
    </div>
  );
}

/** Unknown values go last, whichever the direction. */
function compare(a: string | number | null, b: string | number | null, descending = false): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  const order =
    typeof a === "number" && typeof b === "number"
      ? Number(a > b) - Number(a < b)
      : `${a}`.localeCompare(`${b}`, "en", { numeric: true });
  return descending ? -order : order;
}

/** A long text may be cut short. */
const tip = (key: unknown) => (typeof key === "string" && key.length > 40 ? key : undefined);
