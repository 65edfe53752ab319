import { amend, type Settings } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import { hasGoneWrong, outcome } from "../data/calls";
import type { CallsPageRow } from "../data/generated";
import * as format from "../format";
import { Await, Missing, TimeField } from "../parts/blocks";
import { between, CallDetails } from "../parts/call";
import { useKeptScroll, useKeys } from "../parts/hooks";
import { type Column, Table } from "../parts/table";

const CALLS_PER_PAGE = 100;
const PROCESS: Column<CallsPageRow> = { title: "Process", isNumber: true, show: ({ record }) => record.process };

export function Calls({ summary: { report }, address }: ViewProps) {
  const [page, call] = [address.number("page") ?? 0, address.number("call")];
  const wanted = {
    name: address.text("name") ?? "",
    kernel: address.text("kernel"),
    build: address.text("build"),
    failed: address.text("failed") !== null,
    from_ns: address.number("from") ?? 0,
    to_ns: address.number("to"),
  };
  const asked = useAnswer("calls", { ...wanted, page });
  const scrolling = useKeptScroll(asked.value ? JSON.stringify([wanted, page]) : null);
  const inspection = useAnswer("call", call === null ? null : { call });
  const filter = (changes: Settings) => amend({ ...changes, page: null });
  const kernels = [...new Map(report.kernels.map((row) => [`${row.name} ${row.build}`, row])).values()];
  const pages = Math.ceil((asked.latest?.total ?? 0) / CALLS_PER_PAGE);
  const previous = () => page > 0 && amend({ page: page - 1 });
  const next = () => asked.value?.more && amend({ page: page + 1 });
  useKeys({ ArrowLeft: previous, ArrowRight: next, Escape: () => amend({ call: null }) });

  // Sorting one page would mislead, so these columns have no keys.
  const columns: Column<CallsPageRow>[] = [
    { title: "Began", isNumber: true, show: ({ record }) => format.moment(record.start_ns) },
    ...(report.processes.length > 1 ? [PROCESS] : []),
    { title: "Thread", isNumber: true, show: ({ record }) => record.thread },
    { title: "Function", show: ({ call, record }) => <a href={address.with({ call })}>{record.name}</a> },
    { title: "Took", isNumber: true, show: ({ record }) => format.time(between(record.start_ns, record.end_ns)) },
    {
      title: "On device",
      isNumber: true,
      show: ({ record: { command } }) => command && format.time(between(command.start_ns, command.end_ns)),
    },
    {
      title: "Result",
      show: ({ record }) => <span class={hasGoneWrong(record) ? "bad" : "soft"}>{outcome(record)}</span>,
    },
    { title: "Kernel", show: ({ record }) => record.display_name ?? record.kernel },
    {
      title: "Arguments",
      show: ({ record }) => (
        <code class="soft">{format.clipped(Object.values(record.args).map(format.argument).join(", "), 200)}</code>
      ),
    },
  ];
  return (
    <div class="workbench">
      <div class="toolbar">
        <input
          type="search"
          list="functions"
          aria-label="Function"
          placeholder="Function"
          value={wanted.name}
          onInput={(event) => filter({ name: event.currentTarget.value })}
        />
        <datalist id="functions">
          {report.calls.map(({ name }) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <select
          aria-label="Kernel"
          value={kernels.findIndex((it) => it.name === wanted.kernel && [null, it.build].includes(wanted.build))}
          onChange={(event) => {
            const kernel = kernels[Number(event.currentTarget.value)];
            filter({ kernel: kernel?.name, build: kernel?.build });
          }}
        >
          <option value={-1}>Any kernel</option>
          {kernels.map(({ display_name }, index) => (
            <option key={index} value={index}>
              {display_name}
            </option>
          ))}
        </select>
        <label>
          <input
            type="checkbox"
            checked={wanted.failed}
            onChange={() => filter({ failed: wanted.failed ? null : 1 })}
          />{" "}
          Failed only
        </label>
        <TimeField title="From" ns={address.number("from")} onChange={(from) => filter({ from })} />
        <TimeField title="to" ns={wanted.to_ns} onChange={(to) => filter({ to })} />
        <label class="soft push">
          {asked.value && `${format.counted(asked.value.total, "row")} · `}page{" "}
          <input
            type="number"
            min={1}
            max={pages}
            value={page + 1}
            onChange={(event) => amend({ page: Math.min(event.currentTarget.valueAsNumber, pages) - 1 })}
          />{" "}
          of {format.count(Math.max(pages, 1))}
        </label>
        <button type="button" disabled={page === 0} onClick={previous}>
          Previous
        </button>
        <button type="button" disabled={!asked.value?.more} onClick={next}>
          Next
        </button>
      </div>
      {asked.value?.lacks && <p class="banner">{asked.value.lacks}</p>}
      <div class="scroll calls" {...scrolling}>
        <Await asked={asked}>
          {({ rows, lacks }) =>
            rows.length ? (
              <Table rows={rows} columns={columns} isCurrent={(row) => row.call === call} />
            ) : (
              <Missing>No call {lacks && "in this file "}matches.</Missing>
            )
          }
        </Await>
      </div>
      {call !== null && (
        <aside class="panel">
          <CallDetails asked={inspection} />
        </aside>
      )}
    </div>
  );
}
