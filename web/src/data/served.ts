import type { Backend } from "./questions";

export const served: Backend = {
  omissions: [],
  async ask(topic, question, signal) {
    const body = JSON.stringify({ ask: topic, ...question });
    const response = await fetch("ask", { method: "POST", body, signal: signal ?? null }).catch(() => {
      throw new Error("The server does not answer. Start `clscope view` again, and open the URL that it prints.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  },
};
