// CPU time, or device time by host stack, as a flame graph, its root at the top.

import { useMemo } from "preact/hooks";
import { type Address, link, naming } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import type { Hotspot, StackTime } from "../data/generated";
import type { Kernel } from "../data/kernels";
import * as format from "../format";
import { Await, Card, Missing, Problems } from "../parts/blocks";
import { colourOfPart } from "../parts/colours";
import { number, Table, text } from "../parts/table";

/** The narrowest frame drawn, as a share of the graph's width. Narrower frames appear once their parent is zoomed into. */
const NARROWEST = 0.002;

interface Frame {
  /** Names from the root down. For CPU time, the first is a part. */
  path: string[];
  ns: number;
  own_ns: number;
  children: Map<string, Frame>;
}

function tree(stacks: StackTime[]): Frame {
  const empty = (path: string[]): Frame => ({ path, ns: 0, own_ns: 0, children: new Map() });
  const root = empty([]);
  for (const { path, ns } of stacks) {
    let frame = root;
    for (const name of path) {
      frame.ns += ns;
      const child = frame.children.get(name) ?? empty([...frame.path, name]);
      frame.children.set(name, child);
      frame = child;
    }
    frame.ns += ns;
    frame.own_ns += ns;
  }
  return root;
}

const descendants = (frame: Frame): Frame[] => [frame, ...[...frame.children.values()].flatMap(descendants)];

export function Hotspots({ summary: { report }, address }: ViewProps) {
  const isOfDevice = (address.text("of") ?? (report.run.has_lines ? "cpu" : "device")) === "device";
  const View = isOfDevice ? DeviceTime : CpuTime;
  return (
    <div class="page">
      <p>
        <a class="item" href={link("hotspots", { of: "cpu" })} aria-current={!isOfDevice}>
          CPU time
        </a>
        <a class="item" href={link("hotspots", { of: "device" })} aria-current={isOfDevice}>
          Device time by host stack
        </a>
      </p>
      <View address={address} kernels={report.kernels} />
    </div>
  );
}

interface Props {
  address: Address;
  kernels: Kernel[];
}

const asStack = ({ part, stack, cpu_ns }: Hotspot): StackTime => ({ path: [part, ...stack], ns: cpu_ns });

function CpuTime(props: Props) {
  const asked = useAnswer("profile", {});
  const stacks = useMemo(() => asked.value?.hotspots.map(asStack) ?? [], [asked.value]);
  return (
    <Await asked={asked}>
      {({ problems }) => (
        <>
          <Problems problems={problems.filter(({ code }) => code !== "lines-not-recorded")} />
          {stacks.length ? (
            <Graph
              title="CPU time"
              method="sampled"
              stacks={stacks}
              colourOf={({ path }) => colourOfPart(path[0] ?? "")}
              {...props}
            />
          ) : (
            <Missing command="clscope record --lines -- PROGRAM">
              This trace has no samples of the host's CPU time.
            </Missing>
          )}
        </>
      )}
    </Await>
  );
}

function DeviceTime(props: Props) {
  const colourOf = ({ children, path }: Frame) =>
    children.size ? "call" : path.at(-1)?.startsWith("clEnqueue") ? "transfer" : "kernel";
  const method = "shared among the stacks that were taken, so an estimate unless --call-sites took them all";
  return (
    <Await asked={useAnswer("device_stacks", {})}>
      {(stacks) =>
        stacks.length ? (
          <Graph title="Device time" {...{ method, stacks, colourOf }} {...props} />
        ) : (
          <Missing command="clscope record --call-sites -- PROGRAM">
            This trace has no timed command with a stack.
          </Missing>
        )
      }
    </Await>
  );
}

interface GraphProps extends Props {
  title: string;
  method: string;
  stacks: StackTime[];
  colourOf: (frame: Frame) => string;
}

function Graph({ title, method, stacks, colourOf, address, kernels }: GraphProps) {
  const root = useMemo(() => tree(stacks), [stacks]);
  const sourceOf = ({ path }: Frame) => {
    const kernel = kernels.find(({ name, display_name }) => path.includes(display_name) || path.includes(name));
    return kernel && link("source", { ...naming(kernel), line: path.at(-1)?.match(/:(\d+)$/)?.[1] });
  };
  const focus = (address.text("frame")?.split("\n") ?? []).reduce(
    (frame, name) => frame.children.get(name) ?? frame,
    root,
  );
  const linkOf = (path: string[]) => address.with({ frame: path.join("\n") });

  const draw = (frame: Frame, share: number) => {
    const name = frame.path.at(-1) ?? "all";
    const onPath = frame.children.get(focus.path[frame.path.length] ?? "");
    const children = onPath ? [onPath] : [...frame.children.values()].filter(({ ns }) => ns >= focus.ns * NARROWEST);
    return (
      <div key={name} class="frame" style={{ width: `${share * 100}%` }}>
        <a
          href={linkOf(frame.path)}
          title={`${name}\n${format.time(frame.ns)}, ${format.share(frame.ns / root.ns)}`}
          style={{ background: `var(--${colourOf(frame)})` }}
        >
          {name}
        </a>
        <div>{children.sort((a, b) => b.ns - a.ns).map((child) => draw(child, onPath ? 1 : child.ns / frame.ns))}</div>
      </div>
    );
  };
  return (
    <>
      <Card title={title} aside={`${format.time(focus.ns)}, ${method}. Click a frame to zoom.`}>
        {draw(root, 1)}
      </Card>
      <Card title="Own time">
        <Table<Frame>
          rows={descendants(focus)
            .filter(({ own_ns }) => own_ns > 0)
            .sort((a, b) => b.own_ns - a.own_ns)}
          limit={15}
          columns={[
            text(
              "Function or line",
              ({ path }) => path.at(-1) ?? "",
              ({ path }) => linkOf(path),
            ),
            text("Within", ({ path }) => path.slice(-4, -1).join(" › ")),
            number("Time", (row) => row.own_ns, format.time),
            number("Share", (row) => row.own_ns / root.ns, format.share),
            { title: "", show: (row) => sourceOf(row) && <a href={sourceOf(row)}>Source</a> },
          ]}
        />
      </Card>
    </>
  );
}
