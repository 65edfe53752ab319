// Axes and a grid, for any chart.

import type { ComponentChildren } from "preact";
import { type Format, trimmed } from "../format";
import { useSize } from "./hooks";

export interface Axis {
  min: number;
  max: number;
  format: Format;
  isLog?: boolean;
  title?: string;
}

/** Maps a value to a pixel. */
export type Scale = (value: number) => number;

const MARGIN = { left: 62, right: 22, top: 10, bottom: 24 };
const TITLE = 16;

/** The least of 1, 2, 5, 10, 20 and so on that is at least `rough`. */
export function roundStep(rough: number): number {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

export function multiples(step: number, min: number, max: number): number[] {
  const first = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function ticks({ min, max, isLog }: Axis, most: number): number[] {
  if (!isLog || max < min * 10) return multiples(roundStep((max - min) / most), min, max);
  const [low, high] = [Math.log10(min), Math.log10(max)];
  const factors = (high - low) * 3 <= most ? [1, 2, 5] : [1];
  const powers = multiples(Math.ceil((high - low) / most), Math.floor(low), high);
  return powers
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((at) => at >= min && at <= max);
}

/** On a narrow axis, neighbouring ticks may have the same label. */
const distinct = ({ format }: Axis, values: number[]) =>
  values.filter((value, index) => index === 0 || format(value) !== format(values[index - 1]));

function scale({ min, max, isLog }: Axis, from: number, to: number): Scale {
  const warp = (value: number) => (isLog ? Math.log(Math.max(value, min)) : value);
  return (value) => from + ((warp(value) - warp(min)) / (warp(max) - warp(min) || 1)) * (to - from);
}

interface Props {
  label: string;
  x: Axis;
  y: Axis;
  height?: number;
  /** Called with the values on a linear x axis at which the plot was pressed and released. */
  onPick?: (from: number, to: number) => void;
  children: (x: Scale, y: Scale) => ComponentChildren;
}

export function Plot({ label, x, y, height = 190, onPick, children }: Props) {
  const [element, { width }] = useSize();
  const left = MARGIN.left + (y.title ? TITLE : 0);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom - (x.title ? TITLE : 0)];
  const [toX, toY] = [scale(x, left, right), scale(y, bottom, MARGIN.top)];

  const press = (down: PointerEvent) => {
    const edge = (element.current?.getBoundingClientRect().left ?? 0) + left;
    const at = ({ clientX }: PointerEvent) =>
      x.min + Math.min(Math.max((clientX - edge) / (right - left), 0), 1) * (x.max - x.min);
    const release = (up: PointerEvent) => onPick?.(at(down), at(Math.abs(up.clientX - down.clientX) < 4 ? down : up));
    addEventListener("pointerup", release, { once: true });
  };
  return (
    <div ref={element} class={onPick ? "plot pickable" : "plot"} style={{ height: `${height}px` }}>
      {right > left && (
        <svg width={width} height={height} aria-label={label} onPointerDown={onPick && press}>
          {ticks(y, height / 40).map((value) => (
            <g key={value} transform={`translate(0 ${Math.round(toY(value)) + 0.5})`}>
              <line class="grid" x1={left} x2={right} />
              <text x={left - 8} dy="0.32em" text-anchor="end">
                {trimmed(y.format(value))}
              </text>
            </g>
          ))}
          {distinct(x, ticks(x, width / 80)).map((value) => (
            <g key={value} transform={`translate(${Math.round(toX(value)) + 0.5} ${bottom})`}>
              <line class="axis" y2={4} />
              <text y={17} text-anchor="middle">
                {trimmed(x.format(value))}
              </text>
            </g>
          ))}
          <line class="axis" x1={left} x2={right} y1={bottom + 0.5} y2={bottom + 0.5} />
          <text x={(left + right) / 2} y={height - 4} text-anchor="middle">
            {x.title}
          </text>
          <text transform={`translate(12 ${bottom / 2}) rotate(-90)`} text-anchor="middle">
            {y.title}
          </text>
          {children(toX, toY)}
        </svg>
      )}
    </div>
  );
}
