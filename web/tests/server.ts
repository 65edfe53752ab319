import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import type { Summary } from "../src/data/generated";
import { ask, CLSCOPE, clscope, demo, eventually, program, recorded, serve, work } from "./support";

/** `fetch` would tidy the path, and will not send another host's name. */
const statusOf = (url: URL, path: string, host = url.host) =>
  new Promise((resolve, reject) => {
    request(url, { path, headers: { host } }, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end();
  });

const summaryOf = async (trace: string): Promise<Summary> => (await ask(await serve(trace), { ask: "summary" })).json();

test("the server wants its token and a loopback name, and serves no files", async () => {
  const [url, other] = [new URL(await serve(demo())), new URL(await serve(demo()))];
  assert.match(url.href, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  assert.equal(await statusOf(url, url.pathname), 200);
  assert.equal(await statusOf(url, url.pathname, "localhost:9"), 200);
  for (const host of ["viewer.invalid", `localhost.invalid:${url.port}`])
    assert.equal(await statusOf(url, url.pathname, host), 403);
  for (const path of ["/", "/ask", other.pathname, url.pathname.slice(0, -2)])
    assert.equal(await statusOf(url, path), 403);
  for (const path of ["manifest.json", "../Cargo.toml"]) assert.equal(await statusOf(url, url.pathname + path), 404);
  const policy = (await fetch(url)).headers.get("content-security-policy") ?? "";
  assert.match(policy, /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-.*frame-ancestors 'none'$/);
});

test("a question past a limit is refused", async () => {
  const url = await serve(demo());
  const tooFine = await ask(url, { ask: "slices", tracks: [0], from_ns: 0, to_ns: 1e15, pixel_ns: 0 });
  assert.equal(tooFine.status, 400);
  assert.match(await tooFine.text(), /limit of 32768/);
  assert.equal((await ask(url, { ask: "nothing" })).status, 400);
  assert.deepEqual(await (await ask(url, { ask: "slices", tracks: [99], from_ns: 9, to_ns: 1, pixel_ns: 1 })).json(), [
    [],
  ]);
});

test("a port that is taken, or a folder that is no trace, ends the command with a message", async () => {
  const taken = clscope("view", demo(), "--no-open", "--port", new URL(await serve(demo())).port);
  assert.equal(taken.status, 2);
  assert.match(taken.stderr, /cannot listen on port/);
  assert.match(clscope("view", ".", "--no-open").stderr, /not a clscope trace/);
});

test("a long trace keeps its index, and can then be recorded over", async () => {
  const trace = recorded("replaced", "record", "--", program("launches"), "150000");
  const index = join(trace, readdirSync(trace)[0] ?? "", "viewer.index");
  const whole = await summaryOf(trace);
  const { mtimeMs } = statSync(index);
  assert.deepEqual(await summaryOf(trace), whole);
  assert.equal(statSync(index).mtimeMs, mtimeMs);

  assert.equal(clscope("record", "-o", trace, "--", "true").status, 0);
  assert.equal((await summaryOf(trace)).report.totals.figures.calls.value, 0);
});

test("over SSH, the command says which port to forward", async () => {
  const env = { ...process.env, SSH_CONNECTION: "set" };
  const server = spawn(CLSCOPE, ["view", demo()], { env });
  const [[url], [advice]] = await Promise.all([
    once(server.stdout, "data"),
    once(createInterface(server.stderr), "line"),
  ]);
  server.kill();
  const { port } = new URL(`${url}`);
  assert(`${advice}`.includes(`ssh -N -L ${port}:127.0.0.1:${port} `), `${advice}`);
});

test("the browser is opened at the URL", async () => {
  const [opener, opened] = [join(work, "xdg-open"), join(work, "opened")];
  writeFileSync(opener, `#!/bin/sh\necho "$1" > "${opened}"`, { mode: 0o755 });
  const server = spawn(CLSCOPE, ["view", demo()], { env: { PATH: work } });
  const [url] = await once(server.stdout, "data");
  await eventually(() => assert.equal(readFileSync(opened, "utf8"), `${url}`)).finally(() => server.kill());
});
