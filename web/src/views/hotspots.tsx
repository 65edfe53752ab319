// CPU time as a flame graph, its root at the top.

import { useMemo } from "preact/hooks";
import type { Address } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import type { Hotspot } from "../data/generated";
import * as format from "../format";
import { Await, Card, Missing, Problems } from "../parts/blocks";
import { colourOfPart } from "../parts/colours";
import { number, Table, text } from "../parts/table";

/** The narrowest frame drawn, as a share of the graph's width. Narrower frames appear once their parent is zoomed into. */
const NARROWEST = 0.002;

interface Frame {
  /** Names from the root down. The first is a part. */
  path: string[];
  ns: number;
  own_ns: number;
  children: Map<string, Frame>;
}

function tree(hotspots: Hotspot[]): Frame {
  const empty = (path: string[]): Frame => ({ path, ns: 0, own_ns: 0, children: new Map() });
  const root = empty([]);
  for (const { part, stack, cpu_ns } of hotspots) {
    let frame = root;
    for (const name of [part, ...stack]) {
      frame.ns += cpu_ns;
      const child = frame.children.get(name) ?? empty([...frame.path, name]);
      frame.children.set(name, child);
      frame = child;
    }
    frame.ns += cpu_ns;
    frame.own_ns += cpu_ns;
  }
  return root;
}

const descendants = (frame: Frame): Frame[] => [frame, ...[...frame.children.values()].flatMap(descendants)];

export function Hotspots({ address }: ViewProps) {
  return (
    <Await asked={useAnswer("profile", {})}>
      {({ hotspots, problems }) =>
        hotspots.length ? (
          <Graph hotspots={hotspots} address={address} />
        ) : (
          <div class="page">
            <Missing command="clscope record --lines -- PROGRAM">
              This trace has no samples of the host's CPU time.
            </Missing>
            <Problems problems={problems.filter(({ code }) => code !== "lines-not-recorded")} />
          </div>
        )
      }
    </Await>
  );
}

function Graph({ hotspots, address }: { hotspots: Hotspot[]; address: Address }) {
  const root = useMemo(() => tree(hotspots), [hotspots]);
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
          style={{ background: `var(--${colourOfPart(frame.path[0] ?? "")})` }}
        >
          {name}
        </a>
        <div>{children.sort((a, b) => b.ns - a.ns).map((child) => draw(child, onPath ? 1 : child.ns / frame.ns))}</div>
      </div>
    );
  };
  return (
    <div class="page">
      <Card title="CPU time" aside={`${format.time(focus.ns)}, sampled over all threads. Click a frame to zoom.`}>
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
            text("Within", ({ path }) => path.slice(0, -1).join(" › ")),
            number("Time", (row) => row.own_ns, format.time),
            number("Share", (row) => row.own_ns / root.ns, format.share),
          ]}
        />
      </Card>
    </div>
  );
}
