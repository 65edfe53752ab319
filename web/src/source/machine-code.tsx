import type { Instruction, KernelLines, Line } from "../data/generated";
import * as format from "../format";
import { reveal } from "../parts/hooks";
import { Value } from "../parts/value";
import { heat } from "./listing";

interface Props {
  kernel: KernelLines;
  current: Line | undefined;
  linkOf: (place: Pick<Instruction, "file" | "line">) => string;
}

export const codeName = ({ method }: KernelLines) => (method === "gpu-samples" ? "PTX" : "Machine code");

/** A kernel's instructions, with those of the current line marked. */
export function MachineCode({ kernel, current, linkOf }: Props) {
  const { instructions = [], samples, method } = kernel;
  const share = (instruction: Instruction) => instruction.share ?? instruction.samples / (samples || 1);
  const costliest = (among: Instruction[]) =>
    among.reduce((best, next) => (best && share(best) >= share(next) ? best : next), among[0]);
  const isCurrent = ({ file, line }: Instruction) => file === current?.file && line === current.line;
  const [hottest, shown] = [costliest(instructions), costliest(instructions.filter(isCurrent))];
  return (
    <table class="listing" aria-label={codeName(kernel)}>
      <thead>
        <tr>
          <th class="number">Share</th>
          <th class="number">Line</th>
          <th>{codeName(kernel)}</th>
        </tr>
      </thead>
      <tbody>
        {instructions.map((instruction, index) => (
          <tr
            key={index}
            ref={instruction === shown ? reveal : null}
            class={instruction.symbol ? "after-gap" : ""}
            aria-current={isCurrent(instruction)}
            style={heat(share(instruction), hottest ? share(hottest) : 1)}
          >
            <td class="number">
              {share(instruction) > 0 && (
                <Value of={{ ...kernel.bases.share, value: share(instruction) }} format={format.share} />
              )}
            </td>
            <td class="number line-number">
              <a href={linkOf(instruction)} tabindex={-1}>
                {instruction.line}
              </a>
            </td>
            <td class="code" title={instruction.symbol ?? undefined}>
              {method !== "gpu-samples" && <span class="soft">{instruction.address.toString(16)} </span>}
              {instruction.text}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
