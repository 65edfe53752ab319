import { useMemo } from "preact/hooks";
import { type Address, amend } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import { markedCost, weight } from "../data/figures";
import type { BareCost, KernelLines, Line, Profile } from "../data/generated";
import { isSameKernel, type Kernel } from "../data/kernels";
import * as format from "../format";
import { kernelColumns, NoKernel, useKernelFilter } from "../kernels/choice";
import { Await, MarkedMeter, Missing, Problems } from "../parts/blocks";
import { keepInView, reveal, useKeys } from "../parts/hooks";
import { sortedBy } from "../parts/table";
import { Value } from "../parts/value";
import { Listing } from "./listing";
import { CodeListing, codesOf, Mixes } from "./machine-code";
import { Macros } from "./macros";
import { remarks } from "./remarks";
import { Savings, savingRemarks } from "./savings";
import { Totals } from "./totals";
import { NO_COST, WholeSource } from "./whole";

export function Source({ summary: { report }, address }: ViewProps) {
  const asked = useAnswer("profile", {});
  const [kernel, [listed, filter]] = [address.kernelAmong(report.kernels), useKernelFilter(report.kernels)];
  if (!kernel) return <NoKernel address={address} kernels={report.kernels} />;
  return (
    <div class="source">
      <nav class="kernel-list" aria-label="Kernels">
        {filter}
        {sortedBy(address.text("sort"), kernelColumns(report.kernels, address), listed).map((row) => (
          <a
            key={row}
            ref={row === kernel ? keepInView : null}
            href={address.toKernel("source", row)}
            title={`${row.display_name} on ${row.device}`}
            aria-current={row === kernel}
          >
            <span>{row.display_name}</span>
            <MarkedMeter of={row.figures.share} />
          </a>
        ))}
      </nav>
      <Await asked={asked}>
        {(profile) => {
          const costs = profile.kernels.find((row) => isSameKernel(row, kernel));
          return costs?.lines.length || costs?.machine_code?.lines[0]?.file ? (
            <Annotated key={costs} kernel={costs} address={address} />
          ) : (
            <Bare key={kernel} kernel={kernel} costs={costs} profile={profile} />
          );
        }}
      </Await>
    </div>
  );
}

function method({ method, samples, dispatch, dispatches, replay }: KernelLines): string {
  const replayed = `a replay of dispatch ${dispatch}`;
  const check =
    replay &&
    (replay.output_matches === null
      ? "Its output varies from run to run."
      : replay.output_matches
        ? "Its output matched."
        : "Its output differed.");
  const sentences: Record<string, string> = {
    "cpu-samples": `Sampled in the run itself: ${format.counted(samples, "sample")} over ${format.counted(dispatches, "dispatch")}.`,
    "gpu-samples": `Sampled by the GPU on ${replayed}: ${format.counted(samples, "sample")}.`,
    counts: `Executions were counted exactly on ${replayed}. Shares and cycles are estimates.`,
  };
  return [method && sentences[method], check].filter(Boolean).join(" ");
}

/** For a kernel that has machine code but no costs. */
const linesWithCode = ({ machine_code }: KernelLines): Line[] =>
  machine_code?.lines.flatMap(({ file, first_line: line, text }) => (file ? [{ ...NO_COST, file, line, text }] : [])) ??
  [];

function Annotated({ kernel, address }: { kernel: KernelLines; address: Address }) {
  const lines = useMemo(() => (kernel.lines.length ? kernel.lines : linesWithCode(kernel)), [kernel]);
  const files = useMemo(
    () =>
      [...new Set(lines.map(({ file }) => file))].map((file) => ({
        file,
        lines: lines.filter((line) => line.file === file),
      })),
    [lines],
  );
  const ranked = lines.filter(({ share }) => weight(share)).sort((a, b) => weight(b.share) - weight(a.share));
  const current = lines.find(
    ({ file, line }) => line === address.number("line") && [null, file].includes(address.text("file")),
  );
  const linkOf = ({ file, line }: { file: string | null; line: number | null }) => address.with({ file, line });
  const select = (line?: Line) => {
    if (line === current) reveal(document.querySelector(".listing tr[aria-current=true]"));
    else if (line) amend({ file: line.file, line: line.line });
  };
  const step = (by: number) => () => select(ranked[(current ? ranked.indexOf(current) : -1) + by]);
  const codes = codesOf(kernel);
  const asked = address.text("code");
  const code = asked === "off" ? undefined : (codes.find(({ name }) => name === asked) ?? codes[0]);
  const isWhole = address.text("whole") !== null;
  const toggleCode = () => amend({ code: code ? "off" : null });
  useKeys({ h: () => select(ranked[0]), n: step(1), N: step(-1), m: toggleCode });

  const shown = (share: BareCost) => <Value of={markedCost(share, kernel.bases.share)} format={format.share} />;
  const unplaced = kernel.unplaced
    .filter(({ share }) => weight(share))
    .flatMap(({ symbol, share }, index) => [`${index ? ", " : ""}${symbol} `, shown(share)]);
  return (
    <div class="workbench">
      <div class="toolbar">
        <h1>{kernel.display_name ?? kernel.name}</h1>
        <span class="tag">{kernel.method ?? "no line costs"}</span>
        <span class="soft grow">{method(kernel)}</span>
        <button type="button" title="H; then N for the next" onClick={() => select(ranked[0])}>
          Hottest line
        </button>
        <button type="button" aria-pressed={isWhole} onClick={() => amend({ whole: isWhole ? null : 1 })}>
          Whole source
        </button>
        {codes.map(({ name }) => (
          <button
            key={name}
            type="button"
            title="M"
            aria-pressed={name === code?.name && !isWhole}
            onClick={() => amend({ code: name === code?.name && !isWhole ? "off" : name, whole: null })}
          >
            {name}
          </button>
        ))}
      </div>
      <div class="side-by-side">
        <div class="scroll">
          <div class="notes">
            <Problems problems={kernel.problems} />
            {unplaced.length > 0 && <p class="soft">On no line: {unplaced}</p>}
          </div>
          <Savings kernel={kernel} linkOf={linkOf} />
          <Totals kernel={kernel} linkOf={linkOf} />
          {files.map((file) => (
            <Listing
              key={file.file}
              {...file}
              savings={kernel.savings}
              hottest={weight(ranked[0]?.share ?? null) || 1}
              bases={kernel.bases}
              current={current}
              linkOf={linkOf}
            />
          ))}
        </div>
        {isWhole && <WholeSource kernel={kernel} />}
        {code && !isWhole && (
          <div class="scroll">
            <CodeListing kernel={kernel} code={code} current={current} linkOf={linkOf} />
          </div>
        )}
      </div>
      {current && (
        <aside class="panel short" aria-label="Line">
          <h3>
            {current.file}:{current.line}
            {kernel.method && <> takes {shown(current.share)} of the kernel</>}
            {weight(current.inclusive_share) > weight(current.share) + 0.0005 && (
              <>, and {shown(current.inclusive_share)} with what it calls</>
            )}
          </h3>
          {current.executions !== null && <p>It ran {format.counted(current.executions, "time")}.</p>}
          {[...savingRemarks(kernel.savings, current), ...remarks(current)].map(({ full }) => (
            <p key={full}>{full}</p>
          ))}
          <Macros build={kernel.build} line={current.text} />
          {kernel.machine_code && <Mixes machine={kernel.machine_code} current={current} />}
        </aside>
      )}
    </div>
  );
}

interface BareProps {
  kernel: Kernel;
  costs: KernelLines | undefined;
  profile: Profile;
}

const RECORD_LINES = "clscope record --lines -- PROGRAM";

/** A kernel's source alone, and why it has no costs. The command is offered only where it is the fix. */
function Bare({ kernel, costs, profile }: BareProps) {
  const all = [...(costs?.problems ?? []), ...profile.problems];
  const problems = all.filter(({ code, fix }) => code !== "lines-not-recorded" || !fix.endsWith(RECORD_LINES));
  return (
    <div class="workbench">
      <div class="reasons">
        <Missing command={problems.length < all.length ? RECORD_LINES : undefined}>
          This trace has no line costs for {kernel.display_name}.
        </Missing>
        <Problems problems={problems} />
      </div>
      <WholeSource kernel={kernel} />
    </div>
  );
}
