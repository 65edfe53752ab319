import { link, naming } from "../address";
import { unmarked } from "../data/figures";
import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { Card, Missing } from "../parts/blocks";
import { Plot } from "../parts/plot";
import { Value } from "../parts/value";
import { RECORD_COUNTERS } from "./counters";

const BOUNDS = {
  memory: "bound by memory",
  compute: "bound by arithmetic",
  latency: "bound by latency",
  launch: "bound by its launch",
};

/** A kernel's roofline, with the device's other kernels on it. */
export function Roofline({ kernel, kernels }: { kernel: Kernel; kernels: Kernel[] }) {
  const { roofline } = kernel;
  if (!roofline) {
    return (
      <Card title="Roofline">
        <Missing command={RECORD_COUNTERS}>
          The roofline needs this kernel's operations and bytes, which the trace lacks.
        </Missing>
      </Card>
    );
  }
  const { peak_operations_per_second: peak, peak_bytes_per_second: bandwidth } = roofline;
  const points = kernels.flatMap((row) => {
    const figures = row.roofline?.figures;
    const [intensity, speed] = figures
      ? [figures.operations_per_byte, figures.operations_per_second].map(unmarked)
      : [];
    return row.device === kernel.device && intensity && speed ? [{ row, intensity, speed }] : [];
  });
  const aside = (
    <>
      {BOUNDS[roofline.bound]} · <Value of={roofline.figures.compute_share} format={format.percent} /> of peak
      arithmetic · <Value of={roofline.figures.memory_share} format={format.percent} /> of peak bandwidth
    </>
  );
  if (!peak || !bandwidth || !points.some(({ row }) => row === kernel)) {
    return (
      <Card title="Roofline" aside={aside}>
        <Missing>
          It has no place on the chart: its operations, its bytes or the device's peaks are zero or unknown.
        </Missing>
      </Card>
    );
  }
  const ridge = peak / bandwidth;
  const [intensities, speeds] = [
    [ridge, ...points.map((point) => point.intensity)],
    [peak, ...points.map((point) => point.speed)],
  ];
  const [left, right] = [Math.min(...intensities) / 8, Math.max(...intensities) * 8];
  return (
    <Card title="Roofline" aside={aside}>
      <Plot
        label="Roofline"
        height={220}
        x={{
          min: left,
          max: right,
          isLog: true,
          format: (value) => `${Number(value?.toPrecision(3))}`,
          title: "operations for each byte",
        }}
        y={{
          min: Math.min(...speeds, left * bandwidth) / 2,
          max: Math.max(...speeds) * 3,
          isLog: true,
          format: format.large,
          title: "operations a second",
        }}
      >
        {(x, y) => (
          <>
            <polyline
              class="roof"
              points={`${x(left)},${y(left * bandwidth)} ${x(ridge)},${y(peak)} ${x(right)},${y(peak)}`}
            />
            <text
              x={x(right)}
              y={y(peak) - 6}
              text-anchor="end"
            >{`${format.large(peak)} a second, ${format.rate(bandwidth)}`}</text>
            {points.map(({ row, intensity, speed }) => (
              <a key={row} href={link("kernels", naming(row))}>
                <title>{row.display_name}</title>
                <circle
                  class={row === kernel ? "mark current" : "mark"}
                  cx={x(intensity)}
                  cy={y(speed)}
                  r={row === kernel ? 6 : 4}
                />
              </a>
            ))}
          </>
        )}
      </Plot>
      <p class="soft">
        <Value of={roofline.figures.operations_per_second} format={format.large} /> operations a second, on{" "}
        <Value of={roofline.figures.bytes_per_second} format={format.rate} /> of memory.
      </p>
    </Card>
  );
}
