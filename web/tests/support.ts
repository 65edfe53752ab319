// Records real programs with the built `clscope`, and opens their traces in a browser.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, firefox, type Locator, type Page } from "playwright-core";
import type { Report } from "../src/data/generated";

export const CLSCOPE = process.env.CLSCOPE ?? resolve("../target/debug/clscope");
/** A stock Firefox is driven by WebDriver BiDi. */
const BROWSER = process.env.CLSCOPE_TEST_BROWSER ?? "chromium";
const EXECUTABLE = process.env.PATH?.split(delimiter)
  .map((folder) => join(folder, BROWSER))
  .find(existsSync);
const PATIENCE_MS = 30_000;

export const work = mkdtempSync(join(tmpdir(), "clscope-viewer-test-"));

// The tests expect a CPU, whatever other drivers the machine has.
writeFileSync(join(work, "pocl.icd"), "libpocl.so.2\n");
Object.assign(process.env, { OCL_ICD_VENDORS: work, XDG_CACHE_HOME: resolve("../target/tmp/cache") });

const servers: ChildProcess[] = [];
let browser: Promise<Browser> | undefined;

after(async () => {
  for (const server of servers) server.kill();
  await (await browser)?.close();
  rmSync(work, { recursive: true });
});

export const clscope = (...words: string[]) =>
  spawnSync(CLSCOPE, words, { cwd: work, encoding: "utf8", maxBuffer: 1 << 28 });
export const reportOf = (trace: string): Report => JSON.parse(clscope("report", trace, "--json").stdout);

export function program(name: string, folder = "../tests/programs"): string {
  const binary = join(work, name);
  if (!existsSync(binary)) execFileSync("cc", ["-g", "-pthread", "-o", binary, join(folder, `${name}.c`), "-lOpenCL"]);
  return binary;
}

const commandsByName = new Map<string, string[]>();

/** Runs a command that writes a trace, once for each name. */
export function recorded(name: string, command: string, ...words: string[]): string {
  const trace = join(work, `${name}.clscope`);
  assert.deepEqual(words, commandsByName.get(name) ?? words, `two commands share the name ${name}`);
  commandsByName.set(name, words);
  if (!existsSync(trace)) {
    const { stderr } = clscope(command, "-o", trace, ...words);
    assert(existsSync(trace), stderr);
  }
  return trace;
}

/** A copy of one of the repository's traces, since a reader may leave caches in it. */
export function stored(name: string): string {
  const copy = join(work, `stored-${name}`);
  if (!existsSync(copy)) cpSync(resolve("../tests/answers/traces", name), copy, { recursive: true });
  return copy;
}

export const demo = () => recorded("demo", "demo");
export const scenario = (source: string, name: string) =>
  recorded(name, "record", "--call-sites", "--", program(source), name);

/** Returns the URL. */
export function serve(...words: string[]): Promise<string> {
  const server = spawn(CLSCOPE, ["view", "--no-open", ...words], { stdio: ["ignore", "pipe", "ignore"] });
  servers.push(server);
  return new Promise((resolve, reject) => {
    server.stdout.once("data", (line) => resolve(`${line}`.trim()));
    server.once("exit", (status) => reject(new Error(`clscope view ended with ${status}`)));
  });
}

/** Returns the URL, and what the command said. */
export function exported(trace: string): { url: string; stderr: string } {
  const { status, stderr } = clscope("export", trace, "--to", "html", "-o", `${trace}.html`);
  assert.equal(status, 0, stderr);
  return { url: `file://${trace}.html`, stderr };
}

/** The two ways to open a trace, which must answer alike. */
export const origins = { served: serve, exported: async (trace: string) => exported(trace).url };

/** Fails too if the page logs an error, which a breach of its policy is, or asks anything of another origin. */
export function browse(name: string, steps: (page: Page) => Promise<void>) {
  test(name, async (context: TestContext) => {
    if (!EXECUTABLE) {
      assert(!process.env.CLSCOPE_TEST_STRICT, `${BROWSER} is missing`);
      return context.skip(`SKIPPED: ${BROWSER} is missing; scripts/test installs chromium`);
    }
    browser ??= BROWSER.startsWith("firefox")
      ? firefox.launch({ executablePath: EXECUTABLE, channel: "moz-firefox" })
      : chromium.launch({ executablePath: EXECUTABLE, args: ["--disable-gpu", "--disable-quic"] });
    const page = await (await browser).newPage({ viewport: { width: 1400, height: 900 } });
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(`${error}`));
    // The page shows a question that the server refuses, and the browser logs it.
    const isFault = (text: string) => !text.includes("status of 400");
    page.on(
      "console",
      (message) => message.type() === "error" && isFault(message.text()) && faults.push(message.text()),
    );
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|file:|data:)/.test(request.url()) || faults.push(request.url()),
    );
    try {
      await steps(page);
      assert.deepEqual(faults, []);
    } finally {
      // For a person to look through.
      const folder = process.env.CLSCOPE_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name.replace(/\W+/g, "-")}.png`), fullPage: true });
      await page.close();
    }
  });
}

export async function eventually(check: () => unknown) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(40)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until it has all these words, with any white space taken as one space. */
export const shows = (place: Locator, ...parts: (string | RegExp)[]) =>
  eventually(async () => {
    const text = (await place.innerText()).replace(/\s+/g, " ");
    for (const part of parts)
      assert(typeof part === "string" ? text.includes(part) : part.test(text), `${part} is not in: ${text}`);
  });

export const region = (page: Page, name: string | RegExp) => page.getByRole("region", { name, exact: true });
export const go = (page: Page, view: string) => page.getByLabel("Views").getByRole("link", { name: view }).click();
export const setting = (page: Page, name: string) => new URLSearchParams(page.url().split("?")[1]).get(name);

export const ask = (url: string, question: object) =>
  fetch(`${url}ask`, { method: "POST", body: JSON.stringify(question) });
