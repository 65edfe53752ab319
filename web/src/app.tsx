import type { FunctionComponent } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef, useState } from "preact/hooks";
import { type Address, link, useAddress } from "./address";
import { backend, useAnswer } from "./data/backend";
import type { Summary } from "./data/generated";
import { learnNames } from "./data/kernels";
import { Kernels } from "./kernels/kernels";
import { Await, Failure } from "./parts/blocks";
import { useKeys } from "./parts/hooks";
import { Source } from "./source/source";
import { Timeline } from "./timeline/timeline";
import { Calls } from "./views/calls";
import { Compare } from "./views/compare";
import { Hotspots } from "./views/hotspots";
import { Memory } from "./views/memory";
import { Overview } from "./views/overview";

export interface ViewProps {
  summary: Summary;
  address: Address;
}

const VIEWS = Object.entries({ Overview, Timeline, Kernels, Source, Hotspots, Memory, Calls, Compare }).map(
  ([title, View]) => ({ name: title.toLowerCase(), title, View }),
);

export function App() {
  return <Await asked={useAnswer("summary", {})}>{(summary) => <Shell summary={summary} />}</Await>;
}

function Shell({ summary }: { summary: Summary }) {
  useMemo(() => learnNames(summary.catalog), [summary]);
  const address = useAddress();
  const current = VIEWS.find(({ name }) => name === address.view) ?? VIEWS[0];
  // Each view is found again as it was left.
  const visited = useRef(new Map<string, string>()).current.set(address.view, address.with({}));
  const linkOf = (name: string) => visited.get(name) ?? link(name);
  const toggleTheme = useTheme();
  useKeys({
    ...Object.fromEntries(VIEWS.map(({ name }, index) => [index + 1, () => location.assign(linkOf(name))])),
    t: toggleTheme,
  });
  useEffect(() => {
    document.title = `${summary.name} · ${current?.title} · clscope`;
  }, [current]);

  return (
    <>
      <header class="top">
        <span class="brand">clscope</span>
        <nav aria-label="Views">
          {VIEWS.map(({ name, title }, index) => (
            <a
              key={name}
              href={linkOf(name)}
              title={`Key ${index + 1}`}
              aria-current={name === current?.name && "page"}
            >
              {title}
            </a>
          ))}
        </nav>
        <span class="trace-name">{summary.name}</span>
        <button type="button" onClick={toggleTheme} title="Light or dark (T)" aria-label="Switch theme">
          <span class="half-disc" />
        </button>
      </header>
      {backend.omissions.length > 0 && (
        <p class="banner" role="note">
          This file keeps less detail than the trace. {backend.omissions.join(" ")} <code>clscope view</code> shows it
          all.
        </p>
      )}
      <main>{current && <Guarded key={current.name} View={current.View} summary={summary} address={address} />}</main>
    </>
  );
}

/** A view that fails says so, and leaves the others working. */
function Guarded({ View, ...props }: ViewProps & { View: FunctionComponent<ViewProps> }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  return error ? <Failure message={`This view cannot be shown: ${error}`} /> : <View {...props} />;
}

/** Returns the theme's switch. The theme follows the system's until that is used. */
function useTheme(): () => void {
  const [isDark, setDark] = useState(matchMedia("(prefers-color-scheme: dark)").matches);
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  return () => setDark(!isDark);
}
