// Numbers as the text report has them: three figures and a unit. What is unknown is a dash.

import type { Place, Site, Unit } from "./data/generated";

export type Format = (value: number | null | undefined) => string;

const known =
  (format: (value: number) => string): Format =>
  (value) =>
    value == null || !Number.isFinite(value) ? "–" : format(value);

function scaled(number: number, units: string[]): string {
  let [value, unit] = [number, 0];
  while (value >= 999.5 && unit + 1 < units.length) [value, unit] = [value / 1000, unit + 1];
  const decimals = (unit === 0 && Number.isInteger(value)) || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return value.toFixed(decimals) + units[unit];
}

const HOUR = 3.6e12;
const TIME_UNITS = [" ns", " µs", " ms", " s"];

export const time = known((ns) => (ns >= HOUR ? `${(ns / HOUR).toFixed(2)} h` : scaled(ns, TIME_UNITS)));
export const bytes = known((bytes) => scaled(bytes, [" B", " kB", " MB", " GB", " TB"]));
export const rate = known((rate) => `${bytes(rate)}/s`);
export const count = known((count) => Math.round(count).toLocaleString("en-US"));
export const large = known((count) => scaled(count, ["", "k", "M", "G", "T", "P"]));
export const share = known((share) => `${(share * 100).toFixed(1)}%`);
export const percent = known((share) => `${Math.round(share * 100)}%`);

/** A time to the nanosecond, as in `1.204 330 017 s`. */
export const moment = known((ns) => `${(ns / 1e9).toFixed(9).replace(/(\d{3})(\d{3})(\d{3})$/, "$1 $2 $3")} s`);

export const byUnit: Record<Unit, Format> = {
  count,
  ns: time,
  bytes,
  share,
  ratio: (value) => value?.toFixed(2) ?? "",
  bytes_per_second: rate,
};

/** Drops trailing zeros, for an axis: `2.50 ms` becomes `2.5 ms`. */
export const trimmed = (text: string) => text.replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, "$1");

export const counted = (number: number, noun: string) =>
  `${count(number)} ${noun}${number === 1 ? "" : /(s|ch)$/.test(noun) ? "es" : "s"}`;

export const countOf = (noun: string) => known((number) => counted(number, noun));

export const fileName = (path: string) => path.split(/[/\\]/).at(-1) ?? path;

export const site = ({ file, line, function: name, module }: Site) =>
  file && line ? `${fileName(file)}:${line}` : [name, fileName(module)].filter(Boolean).join(" in ");

export function place(place: Place): string {
  const host = place.site && `${site(place.site)}${place.site_inferred ? " (probably)" : ""}`;
  const where = place.line ? `${fileName(place.file ?? "")}:${place.line}` : host;
  return [place.display_name ?? place.kernel ?? place.call, where].filter(Boolean).join(" at ");
}

type Untyped = { bytes: string; object: string | null; int: number | string | null; float: number | null };

/** A value whose type OpenCL is not told. It is read as a float too, where that gives a likely number. */
function untyped({ bytes, object, int, float }: Untyped): string {
  if (object !== null || int === null) return object ?? `<${bytes}>`;
  return float && Math.abs(float) >= 1e-20 && Math.abs(float) < 1e20 ? `${float} or ${int}` : `${int}`;
}

/** A call's argument, as text. */
export function argument(value: unknown): string {
  if (value === null) return "NULL";
  if (Array.isArray(value)) return `[${value.map(argument).join(", ")}]`;
  if (typeof value !== "object") return `${value}`;
  if ("bytes" in value && "object" in value) return untyped(value as Untyped);
  const fields = Object.entries(value).map(([name, field]) => `${name}: ${argument(field)}`);
  return `{${fields.join(", ")}}`;
}

export const clipped = (text: string, limit: number) => (text.length > limit ? `${text.slice(0, limit)}…` : text);
