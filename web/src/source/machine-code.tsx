import { useMemo } from "preact/hooks";
import type { MarkedNumber } from "../data/figures";
import type { Instruction, InstructionMix, KernelLines, Line, MachineCode } from "../data/generated";
import * as format from "../format";
import { reveal } from "../parts/hooks";
import { Value } from "../parts/value";
import { heat } from "./listing";
import { Rows } from "./rows";

/** A kernel's instructions in one language. */
export interface Code {
  name: string;
  instructions: Instruction[];
  /** Set for a GPU's own machine code. */
  machine?: MachineCode;
}

/** What can be shown beside the source, the nearest to the hardware first. */
export function codesOf({ method, instructions, machine_code: machine }: KernelLines): Code[] {
  const sampled = method === "gpu-samples" ? "PTX" : "Machine code";
  return [
    ...(machine ? [{ name: "Machine code", instructions: machine.instructions, machine }] : []),
    ...(instructions?.length ? [{ name: sampled, instructions }] : []),
  ];
}

function perWorkItem({ is_measured, work_items }: MachineCode, executions: number): MarkedNumber {
  const value = executions / (work_items || 1);
  return is_measured ? { basis: "measured", value } : { basis: "estimated", error: null, value };
}

const times: format.Format = (mean) => (mean && mean < 10 ? format.trimmed(mean.toFixed(2)) : format.large(mean));

/** The instructions of the current line, and of the loops that begin on it, by class. */
export function Mixes({ machine, current }: { machine: MachineCode; current: Line }) {
  const isHere = ({ file, first_line }: InstructionMix) => file === current.file && first_line === current.line;
  const sentence = (subject: string, { instructions, executions, uncounted }: InstructionMix) => {
    const classes = Object.entries(instructions).map(([name, count]) => `${count} ${name}`);
    const runs = Object.values(executions);
    const total = runs.reduce((sum, each) => sum + each, 0);
    return (
      <p key={subject}>
        {subject}: {classes.join(", ")}.{" "}
        {runs.length > 0 && (
          <>
            A work-item runs <Value of={perWorkItem(machine, total)} format={times} /> of them
            {uncounted > 0 && `, besides ${uncounted} that the counts say nothing about`}.
          </>
        )}
      </p>
    );
  };
  const loopName = ({ address, unrolled }: InstructionMix) =>
    `The loop at ${address?.toString(16)}${unrolled && unrolled > 1 ? `, unrolled about ${unrolled} times` : ""}`;
  return (
    <>
      {machine.lines.filter(isHere).map((mix) => sentence(`Instructions for ${machine.target}`, mix))}
      {machine.loops.filter(isHere).map((mix) => sentence(loopName(mix), mix))}
    </>
  );
}

interface Props {
  kernel: KernelLines;
  code: Code;
  current: Line | undefined;
  linkOf: (place: Pick<Instruction, "file" | "line">) => string;
}

/** A kernel's instructions, with those of the current line marked. */
export function CodeListing({ kernel, code: { name, instructions, machine }, current, linkOf }: Props) {
  const share = (instruction: Instruction) => instruction.share ?? instruction.samples / (kernel.samples || 1);
  const hasShares = instructions.some(share);
  const weight = hasShares ? share : ({ executions }: Instruction) => executions ?? 0;
  const costliest = (among: Instruction[]) =>
    among.reduce((best, next) => (best && weight(best) >= weight(next) ? best : next), among[0]);
  const isCurrent = ({ file, line }: Instruction) => file === current?.file && line === current.line;
  const [hottest, shown] = [costliest(instructions), costliest(instructions.filter(isCurrent))];
  const lineAt = useMemo(() => new Map(instructions.map(({ address, line }) => [address, line])), [instructions]);
  const loadLines = (loads: number[]) => [...new Set(loads.map((load) => lineAt.get(load) ?? "none"))].join(", ");
  const row = (instruction: Instruction, index: number, isMarked: boolean) => (
    <tr
      key={index}
      ref={isMarked && instruction === shown ? reveal : null}
      class={instruction.symbol ? "after-gap" : ""}
      aria-current={isMarked}
      style={heat(hasShares ? share(instruction) : 0, hottest ? share(hottest) : 1)}
    >
      {hasShares && (
        <td class="number">
          {share(instruction) > 0 && (
            <Value of={{ ...kernel.bases.share, value: share(instruction) }} format={format.share} />
          )}
        </td>
      )}
      {!!machine?.work_items && (
        <td class="number">
          {typeof instruction.executions === "number" && (
            <Value of={perWorkItem(machine, instruction.executions)} format={times} />
          )}
        </td>
      )}
      <td class="number line-number">
        <a href={linkOf(instruction)} tabindex={-1} title={instruction.file ?? undefined}>
          {instruction.line}
        </a>
      </td>
      <td class="code" title={instruction.symbol ?? instruction.class ?? undefined}>
        {name !== "PTX" && <span class="soft">{instruction.address.toString(16)} </span>}
        {instruction.text}
        {instruction.class === "scratch" && <span class="remark">scratch</span>}
        {instruction.waits_for && (
          <span class="remark" title={`The loads at ${instruction.waits_for.map((at) => at.toString(16)).join(", ")}`}>
            waits for line {loadLines(instruction.waits_for)}
          </span>
        )}
      </td>
    </tr>
  );
  return (
    <table class="listing" aria-label={name}>
      <thead>
        <tr>
          {hasShares && <th class="number">Share</th>}
          {!!machine?.work_items && (
            <th class="number" title="How often a work-item runs it">
              Runs
            </th>
          )}
          <th class="number line-number">Line</th>
          <th class="heading">{machine ? `${name} for ${machine.target}` : name}</th>
        </tr>
      </thead>
      <Rows items={instructions} row={row} isCurrent={isCurrent} inputs={[linkOf({ file: null, line: null })]} />
    </table>
  );
}
