import type { FunctionComponent } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef, useState } from "preact/hooks";
import { type Address, amend, link, useAddress } from "./address";
import { backend, Shown } from "./data/backend";
import type { Summary } from "./data/generated";
import { learnNames } from "./data/kernels";
import type { News } from "./data/questions";
import { Kernels } from "./kernels/kernels";
import { Await, Failure, Prose } from "./parts/blocks";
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

/** The views that show one kernel. The choice and the order go from one to the other. */
const OF_A_KERNEL = ["kernels", "source"];
/** Settings that mean nothing in another recording. */
const OF_A_RECORDING = ["call", "start", "end", "track", "label", "from", "to", "at", "until", "page", "build"];

export function App() {
  const [{ summary, state, silence }, setNews] = useState<Partial<News>>({});
  useEffect(() => {
    let recording: number | undefined;
    backend.follow((news) => {
      if (news.state && news.state.recording !== (recording ?? news.state.recording))
        amend(Object.fromEntries(OF_A_RECORDING.map((name) => [name, null])));
      recording = news.state?.recording ?? recording;
      const isSame = (known: Partial<News>) =>
        !news.summary && JSON.stringify([known.state, known.silence]) === JSON.stringify([news.state, news.silence]);
      setNews((known) => (isSame(known) ? known : { ...known, ...news }));
    });
  }, []);
  if (!summary) return <Await asked={{ error: state?.failure ?? silence }}>{() => null}</Await>;
  return (
    <Shown.Provider value={summary}>
      <Shell key={state?.recording} {...{ summary, state, silence }} />
    </Shown.Provider>
  );
}

function Shell({ summary, state, silence }: Partial<News> & { summary: Summary }) {
  useMemo(() => learnNames(summary.catalog), [summary]);
  const address = useAddress();
  const current = VIEWS.find(({ name }) => name === address.view) ?? VIEWS[0];
  // Each view is found again as it was left.
  const visited = useRef(new Map<string, Address>()).current.set(address.view, address);
  const choice = useRef<Address>(undefined);
  if (OF_A_KERNEL.includes(address.view)) choice.current = address;
  const linkOf = (name: string) => {
    const [left, latest] = [visited.get(name), OF_A_KERNEL.includes(name) && choice.current];
    const kernel = latest && name !== address.view && latest.kernelAmong(summary.report.kernels);
    if (!kernel) return left?.with({}) ?? link(name);
    if (left?.text("kernel") && left.kernelAmong([kernel])) return left.with({ sort: latest.text("sort") });
    return latest.toKernel(name, kernel);
  };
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
        <span class="trace-name">
          {state?.is_live && <span class="tag">recording</span>} {summary.name}
        </span>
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
      {(silence || state?.failure) && (
        <p class="banner" role="alert">
          <Prose text={silence || `${state?.failure}. What is shown is from before.`} />
        </p>
      )}
      {state && (state.recording > 0 || state.follows_another) && current?.name !== "compare" && (
        <p class="banner news" role="status">
          This is a new recording.{" "}
          {state.follows_another && <a href={link("compare")}>Compare it with the one before</a>}
        </p>
      )}
      {summary.report.figures.wall.basis === "unknown" && ["timeline", "calls"].includes(address.view) && (
        <p class="banner" role="note">
          Only the commands' lengths are real, and not when they began. {summary.report.figures.wall.reason}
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

/** Returns the theme's switch. The theme follows the system's until that is used, and then outlasts a reload. */
function useTheme(): () => void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [theme, setTheme] = useState(() => storage()?.getItem("theme") ?? system);
  document.documentElement.dataset.theme = theme;
  return () => {
    const other = theme === "dark" ? "light" : "dark";
    storage()?.setItem("theme", other);
    setTheme(other);
  };
}

/** A browser that blocks cookies, or a sandboxed frame, has none. */
function storage(): Storage | undefined {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}
