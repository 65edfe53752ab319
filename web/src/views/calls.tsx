import { readable } from "../data/kernels";
import { amend, type Settings } from "../address";
import type { ViewProps } from "../app";
import { useAnswer } from "../data/backend";
import type { CallRecord } from "../data/generated";
import * as format from "../format";
import { Await, Missing } from "../parts/blocks";
import { between, CallDetails, outcome } from "../parts/call";
import { useKeys } from "../parts/hooks";
import { type Column, Table } from "../parts/table";
import { Value } from "../parts/value";

export function Calls({ summary: { report }, address }: ViewProps) {
  const [page, call] = [address.number("page") ?? 0, address.number("call")];
  const wanted = {
    name: address.text("name") ?? "",
    kernel: address.text("kernel"),
    failed: address.text("failed") !== null,
    from_ns: address.number("from") ?? 0,
    to_ns: address.number("to"),
  };
  const asked = useAnswer("calls", { ...wanted, page });
  const inspection = useAnswer("call", call === null ? null : { call });
  const filter = (changes: Settings) => amend({ ...changes, page: null });
  const previous = () => page > 0 && amend({ page: page - 1 });
  const next = () => asked.value?.more && amend({ page: page + 1 });
  useKeys({ ArrowLeft: previous, ArrowRight: next, Escape: () => amend({ call: null }) });

  // Sorting one page would mislead, so these columns have no keys.
  const columns: Column<{ call: number; record: CallRecord }>[] = [
    { title: "Began", isNumber: true, show: ({ record }) => format.moment(record.start_ns) },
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
      show: ({ record }) => (
        <span class={record.error || record.end_ns === null ? "bad" : "soft"}>{outcome(record)}</span>
      ),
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
          value={wanted.kernel ?? ""}
          onChange={(event) => filter({ kernel: event.currentTarget.value })}
        >
          <option value="">Any kernel</option>
          {[...new Set(report.kernels.map(({ name }) => name))].map((name) => (
            <option key={name} value={name}>{readable(name)}</option>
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
        {wanted.to_ns !== null && (
          <button type="button" title="Remove this filter" onClick={() => filter({ from: null, to: null })}>
            {format.time(wanted.from_ns)} to {format.time(wanted.to_ns)} ×
          </button>
        )}
        <span class="soft push">
          <Value of={report.totals.figures.calls} format={format.countOf("call")} /> in all · page {page + 1}
        </span>
        <button type="button" disabled={page === 0} onClick={previous}>
          Previous
        </button>
        <button type="button" disabled={!asked.value?.more} onClick={next}>
          Next
        </button>
      </div>
      <div class="scroll calls">
        <Await asked={asked}>
          {({ rows }) =>
            rows.length ? (
              <Table rows={rows} columns={columns} isCurrent={(row) => row.call === call} />
            ) : (
              <Missing>No call matches.</Missing>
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
