import type { Occupancy as Data } from "../data/generated";
import * as format from "../format";
import { Card, Missing } from "../parts/blocks";
import { Plot } from "../parts/plot";

export function Occupancy(data: Data) {
  const { group_size, at_most, occupancy, limited_by, other_group_sizes, reasons } = data;
  const own = group_size !== null && at_most !== null ? [{ group_size, at_most }] : [];
  const points = [...other_group_sizes, ...own].sort((a, b) => a.group_size - b.group_size);
  const facts = [
    occupancy === null
      ? at_most !== null && `at most ${format.percent(at_most)}`
      : `${format.percent(occupancy)} in theory`,
    limited_by && `limited by ${limited_by.replace("-", " ")}`,
    data.vector_registers !== null && format.counted(data.vector_registers, "register"),
    !!data.local_bytes && `${format.bytes(data.local_bytes)} local`,
    !!data.spill_bytes && `${format.bytes(data.spill_bytes)} spilt`,
  ];
  if (other_group_sizes.length === 0) {
    return (
      <Card title="Occupancy">
        <Missing>
          {[facts.filter(Boolean).join(" · "), ...reasons].filter(Boolean).join(". ") || "The trace does not say."}
        </Missing>
      </Card>
    );
  }
  return (
    <Card title="Occupancy" aside={facts.filter(Boolean).join(" · ")}>
      <Plot
        label="Occupancy by group size"
        height={220}
        x={{ min: 0, max: points.at(-1)?.group_size ?? 1, format: format.count, title: "work-items in a group" }}
        y={{ min: 0, max: 1, format: format.percent }}
      >
        {(x, y) => (
          <>
            <polyline
              class="line"
              points={points.map((point) => `${x(point.group_size)},${y(point.at_most)}`).join(" ")}
            />
            {points.map((point) => (
              <circle
                key={point.group_size}
                class={point === own[0] ? "mark current" : "mark"}
                cx={x(point.group_size)}
                cy={y(point.at_most)}
                r={point === own[0] ? 6 : 3}
              >
                <title>{`${point.group_size} work-items: ${format.percent(point.at_most)}`}</title>
              </circle>
            ))}
          </>
        )}
      </Plot>
      <p class="soft">{reasons.join(" ")}</p>
    </Card>
  );
}
