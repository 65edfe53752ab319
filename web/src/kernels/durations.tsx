import { link } from "../address";
import { useAnswer } from "../data/backend";
import type { Durations as Data } from "../data/generated";
import * as format from "../format";
import { Await, Card, Missing } from "../parts/blocks";
import { type Axis, Plot } from "../parts/plot";

export function Durations({ label }: { label: number }) {
  const asked = useAnswer("durations", { label: label < 0 ? Number.MAX_SAFE_INTEGER : label });
  const chart = (Chart: typeof Histogram) => (
    <Await asked={asked}>
      {(data) => (data.moments.length ? <Chart {...data} /> : <Missing>None of its dispatches was timed.</Missing>)}
    </Await>
  );
  return (
    <>
      <Card title="Durations" aside="dispatches of each length">
        {chart(Histogram)}
      </Card>
      <Card title="Over the run" aside="click a point for its dispatch">
        {chart(OverTime)}
      </Card>
    </>
  );
}

/** With a margin, which also gives a single dispatch somewhere to stand. */
function lengths({ min_ns, max_ns }: Data): Axis {
  const [min, max] = [Math.max(min_ns, 1), Math.max(max_ns, 1)];
  const margin = Math.max((max / min) ** 0.04, 1.02);
  return { min: min / margin, max: max * margin, isLog: true, format: format.time };
}

function Histogram(data: Data) {
  const { histogram, max_ns } = data;
  const least = Math.max(data.min_ns, 1);
  const edge = (bin: number) => least * (max_ns / least) ** (bin / histogram.length);
  return (
    <Plot
      label="Histogram of durations"
      x={lengths(data)}
      y={{ min: 0, max: Math.max(...histogram, 4), format: format.large }}
    >
      {(x, y) =>
        histogram.map((count, bin) => {
          const height = count && Math.max(y(0) - y(count), 2);
          return (
            <rect
              key={bin}
              class="mark"
              x={x(edge(bin))}
              y={y(0) - height}
              width={Math.max(x(edge(bin + 1)) - x(edge(bin)) - 1, 3)}
              height={height}
            >
              <title>{`${format.counted(count, "dispatch")} of ${format.time(edge(bin))} to ${format.time(edge(bin + 1))}`}</title>
            </rect>
          );
        })
      }
    </Plot>
  );
}

function OverTime(data: Data) {
  const [first, last] = [data.moments[0]?.start_ns ?? 0, data.moments.at(-1)?.start_ns ?? 0];
  const margin = Math.max((last - first) / 50, last / 100, 1);
  return (
    <Plot
      label="Durations over time"
      x={{ min: first - margin, max: last + margin, format: format.time }}
      y={lengths(data)}
    >
      {(x, y) =>
        data.moments.map(({ count, min_ns, max_ns, start_ns, call }) => (
          <a key={call} href={link("timeline", { call })} tabindex={max_ns === data.max_ns ? 0 : -1}>
            <title>{count > 1 ? `${count} dispatches, the longest ${format.time(max_ns)}` : format.time(max_ns)}</title>
            <line class="whisker" x1={x(start_ns)} x2={x(start_ns)} y1={y(min_ns)} y2={y(max_ns)} />
            <circle class="mark" cx={x(start_ns)} cy={y(max_ns)} r={2.5} />
          </a>
        ))
      }
    </Plot>
  );
}
