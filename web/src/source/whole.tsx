// A kernel's source as the driver was given it, with no costs.

import { useMemo } from "preact/hooks";
import { useAnswer } from "../data/backend";
import type { Source } from "../data/generated";
import type { KernelId } from "../data/kernels";
import { Await, Missing } from "../parts/blocks";
import { Listing } from "./listing";

export const NO_COST = {
  share: null,
  inclusive_share: null,
  time_ns: null,
  cycles: null,
  samples: 0,
  executions: null,
};

export const filesOf = (source: Source) =>
  source.files.map(([name, text]) => ({ file: name ?? `build ${source.build}`, texts: text.split(/\r\n?|\n/) }));

export function WholeSource({ kernel }: { kernel: KernelId }) {
  return (
    <div class="scroll">
      <Await asked={useAnswer("source", { build: kernel.build ?? "" })}>
        {(source) =>
          source?.files.length ? (
            <Files source={source} name={kernel.name} />
          ) : (
            <Missing>The trace lacks this kernel's source.</Missing>
          )
        }
      </Await>
    </div>
  );
}

function Files({ source, name }: { source: Source; name: string }) {
  const files = useMemo(
    () =>
      filesOf(source).map(({ file, texts }) => ({
        file,
        lines: texts.map((text, index) => ({ ...NO_COST, file, text, line: index + 1 })),
      })),
    [source],
  );
  const entry = files[0]?.lines.find(({ text }) => /kernel|void/i.test(text) && text.split(/\W/).includes(name));
  return files.map((file) => <Listing key={file.file} {...file} hottest={1} current={entry} />);
}
