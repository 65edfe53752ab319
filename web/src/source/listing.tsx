// One file of a kernel, with each line's cost beside it.

import { useMemo } from "preact/hooks";
import { markedCost, weight } from "../data/figures";
import type { CostBases, Line, Saving } from "../data/generated";
import * as format from "../format";
import { MarkedMeter } from "../parts/blocks";
import { reveal } from "../parts/hooks";
import { Value } from "../parts/value";
import { highlight } from "./highlight";
import { remarks } from "./remarks";
import { Rows } from "./rows";
import { savingRemarks } from "./savings";

interface Props {
  file: string;
  lines: Line[];
  /** The greatest share in the kernel, which gets the full heat. */
  hottest: number;
  /** How the costs were obtained. A file that has none is shown without. */
  bases?: CostBases;
  savings?: Saving[];
  current: Line | undefined;
  linkOf?: (line: Line) => string;
}

const REMARKS_SHOWN = 3;

export const heat = (share: number, hottest: number) => ({
  "--heat": `${Math.round(Math.sqrt(share / (hottest || 1)) * 100)}%`,
});

const followsGap = (lines: Line[], index: number) =>
  (lines[index]?.line ?? 0) > (lines[index - 1]?.line ?? Infinity) + 1;

/** The texts between omitted lines. Each is highlighted apart, since a comment may end on a line that is omitted. */
function stretches(lines: Line[]): string[][] {
  const all: string[][] = [];
  for (const [index, { text }] of lines.entries()) {
    if (index === 0 || followsGap(lines, index)) all.push([]);
    all.at(-1)?.push(text);
  }
  return all;
}

export function Listing({ file, lines, hottest, bases, savings = [], current, linkOf }: Props) {
  const code = useMemo(() => stretches(lines).flatMap(highlight), [lines]);
  const [hasShares, hasCycles, hasRuns] = (["share", "cycles", "executions"] as const).map((key) =>
    lines.some((line) => line[key]),
  );
  const brief = (line: Line) => {
    const all = [...savingRemarks(savings, line), ...remarks(line)];
    const rest = all.splice(REMARKS_SHOWN);
    return rest.length
      ? [...all, { brief: `${rest.length} more`, full: rest.map(({ full }) => full).join("\n") }]
      : all;
  };
  const row = (line: Line, index: number, isCurrent: boolean) => (
    <tr
      key={line.line}
      ref={isCurrent ? reveal : null}
      aria-current={isCurrent}
      class={followsGap(lines, index) ? "after-gap" : ""}
      style={heat(weight(line.share), hottest)}
    >
      {hasShares && (
        <td class="number metered">
          {bases && weight(line.share) > 0 && (
            <MarkedMeter of={markedCost(line.share, bases.share)} full={hottest} colour="hot" />
          )}
        </td>
      )}
      {hasCycles && (
        <td class="number">
          {bases && weight(line.cycles) > 0 && (
            <Value of={markedCost(line.cycles, bases.cycles)} format={format.large} />
          )}
        </td>
      )}
      {hasRuns && <td class="number wide">{line.executions !== null && format.large(line.executions)}</td>}
      <td class="number line-number">
        <a href={linkOf?.(line)} tabindex={line.share ? 0 : -1}>
          {line.line}
        </a>
      </td>
      <td class="code">
        {code[index]}
        {bases && weight(line.inclusive_share) > weight(line.share) + 0.01 && (
          <span class="remark">
            <Value of={markedCost(line.inclusive_share, bases.share)} format={format.share} /> with calls
          </span>
        )}
        {brief(line).map(({ brief, full }, index) => (
          <span key={index} class="remark" title={full}>
            {brief}
          </span>
        ))}
      </td>
    </tr>
  );
  return (
    <table class="listing" aria-label={file}>
      <thead>
        <tr>
          {hasShares && <th class="number metered">Share</th>}
          {hasCycles && <th class="number">Cycles</th>}
          {hasRuns && <th class="number wide">Executions</th>}
          <th class="number line-number" />
          <th class="heading">{file}</th>
        </tr>
      </thead>
      <Rows items={lines} row={row} isCurrent={(line) => line === current} inputs={[lines[0] && linkOf?.(lines[0])]} />
    </table>
  );
}
