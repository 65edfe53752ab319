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

/** A column's title, after a minus sign if the greatest comes first. */
export type Order = string | null;

export function sortedBy<Row>(order: Order, columns: Column<Row>[], rows: Row[]): Row[] {
  const key = columns.find(({ title }) => title === order?.replace(/^-/, ""))?.key;
  return key ? [...rows].sort((a, b) => compare(key(a), key(b), order?.startsWith("-"))) : rows;
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** The number of rows shown at first. More are shown on request. */
  limit?: number;
  isCurrent?: (row: Row) => boolean;
  /** Whether the first column is cut short to make room for the rest. */
  isNarrow?: boolean;
  /** For an order that outlasts the table. */
  ordering?: [Order, (order: Order) => void];
}

export function Table<Row>({ columns, rows, limit = 100, isCurrent, isNarrow, ordering }: Props<Row>) {
  const ownOrdering = useState<Order>(null);
  const [order, setOrder] = ordering ?? ownOrdering;
  const [extra, setExtra] = useState(0);
  const sorted = sortedBy(order, columns, rows);
  const shown = sorted.filter((row, index) => index < limit + extra || isCurrent?.(row));
  const hidden = rows.length - shown.length;

  const heading = ({ title, key, isNumber }: Column<Row>) => {
    const direction = order === title ? "ascending" : order === `-${title}` ? "descending" : undefined;
    const sort = () => setOrder((direction ? direction === "ascending" : isNumber) ? `-${title}` : title);
    return (
      <th key={title} class={isNumber ? "number" : ""} aria-sort={direction}>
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
    <div class={isNarrow ? "table narrow" : "table"}>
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
const tip = (key: unknown) => (typeof key === "string" && key.length > 20 ? key : undefined);
