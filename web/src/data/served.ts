import { parseExactly } from "./exact";
import type { TraceState } from "./generated";
import { type Backend, Outdated } from "./questions";

/** In milliseconds: the time between polls, and how long one may take before the page says that it is waiting. */
const POLL = 1000;
const PATIENCE = 2500;

/** That of the summary that the page has. */
let edition: string | null = null;
let pollNow = () => {};

async function request(path: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Start `clscope view` again, and open the URL that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const served: Backend = {
  omissions: [],

  async ask(topic, question, signal) {
    const body = JSON.stringify({ ask: topic, ...question });
    const response = await request("ask", { method: "POST", body, signal: signal ?? null });
    const given = response.headers.get("clscope-edition");
    if (topic === "summary") edition = given;
    if (given !== edition) {
      pollNow();
      throw new Outdated("The trace has changed.");
    }
    return topic === "call" || topic === "calls" ? parseExactly(await response.text()) : response.json();
  },

  async follow(listen) {
    const poll = async () => {
      const state: TraceState = await (await request("state")).json();
      const isNew = `${state.edition}` !== edition && !state.failure;
      listen({ state, silence: "", ...(isNew && { summary: await served.ask("summary", {}) }) });
    };
    for (;;) {
      // Each poll of a running program's trace takes processor time from the program.
      if (!document.hidden || edition === null) {
        const timer = setTimeout(() => listen({ silence: "Waiting for the server…" }), PATIENCE);
        await poll().catch((error: Error) => listen({ silence: error.message }));
        clearTimeout(timer);
      }
      await new Promise<void>((resolve) => {
        pollNow = resolve;
        setTimeout(resolve, POLL);
      });
    }
  },
};
