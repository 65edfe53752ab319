import assert from "node:assert/strict";
import { resolve } from "node:path";
import type { Page } from "playwright-core";
import type { PathSegments } from "../src/data/generated";
import * as format from "../src/format";
import {
  ask,
  browse,
  clscope,
  demo,
  eventually,
  program,
  recorded,
  region,
  reportOf,
  scenario,
  serve,
  setting,
  shows,
} from "./support";

const canvas = (page: Page) => page.locator("canvas[aria-label=Timeline][aria-busy=false]");

/** A point of the canvas, `across` from 0 to 1, level with a track's name. */
async function pointOn(page: Page, track: string, across: number): Promise<[number, number]> {
  const [picture, name] = [
    await canvas(page).boundingBox(),
    await page.getByLabel("Tracks").getByText(track).boundingBox(),
  ];
  assert(picture && name);
  return [picture.x + picture.width * across, name.y + name.height];
}

/** How many of the canvas's pixels have one of the theme's colours. */
const pixelsOf = (page: Page, colour: string) =>
  canvas(page).evaluate((canvas: HTMLCanvasElement, colour) => {
    const wanted = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
    const bytes = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data.buffer;
    const littleEndian = Number.parseInt(`ff${wanted.slice(5, 7)}${wanted.slice(3, 5)}${wanted.slice(1, 3)}`, 16);
    return new Uint32Array(bytes ?? new ArrayBuffer(0)).filter((pixel) => pixel === littleEndian).length;
  }, colour);

browse("a click on a command shows its arguments, site, times and wait list", async (page) => {
  const trace = scenario("paths", "across_queues");
  const url = await serve(trace);
  await page.goto(`${url}#timeline`);
  await shows(page.getByLabel("Tracks"), "Thread", "Queue 1", "Queue 2", "Live memory");
  const { command } = JSON.parse(clscope("calls", trace, "--json", "--kernel", "spin", "--name", "clEnqueue*").stdout);
  await page.goto(`${url}#timeline?from=${command.start_ns}&to=${command.end_ns}`);
  // Whichever of the two kernels was reported first has the first shade.
  await eventually(async () => assert((await pixelsOf(page, "kernel")) + (await pixelsOf(page, "kernel-2")) > 15_000));
  await page.mouse.click(...(await pointOn(page, "Queue 1", 0.5)));
  await shows(
    region(page, "Command"),
    "spin",
    "Queued",
    "Submitted",
    `Started ${format.moment(command.start_ns)}`,
    "Ended",
  );
  await shows(region(page, "Call"), "clEnqueueNDRangeKernel", /paths\.c:\d+/);
  await shows(region(page, "Arguments"), "global_work_size [1]");

  await page.getByLabel("Search").fill("is:kernel add");
  await page.keyboard.press("Enter");
  await shows(region(page, "Call"), "Waits for spin");
  await page.evaluate(() => {
    // Only arrows are stroked so thinly, and those along a wait list are dashed.
    const { stroke } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.stroke = function (this: CanvasRenderingContext2D, path?: Path2D) {
      if (this.lineWidth < 2) document.body.dataset[this.getLineDash().length ? "waitArrow" : "callArrow"] = "";
      if (path) stroke.call(this, path);
    };
  });
  await page.getByRole("button", { name: "Whole run" }).click();
  await page.locator("body[data-wait-arrow][data-call-arrow]").waitFor();
  await page.reload();
  await shows(region(page, "Call"), "Waits for spin");
});

browse("a marked range is drawn, and a click summarises it", async (page) => {
  await page.goto(`${await serve(scenario("markers", "frames"))}#timeline`);
  await shows(page.getByLabel("Tracks"), "Ranges");
  await eventually(async () => assert((await pixelsOf(page, "range")) > 500));
  await page.getByLabel("Search").fill("is:range inner");
  await page.keyboard.press("Enter");
  await shows(
    region(page, "Range"),
    "inner, on thread",
    /Enqueued in it Count Time on the device \w+ 2 /,
    "clEnqueueNDRangeKernel 2",
  );
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await region(page, "Range").waitFor({ state: "detached" });
  // The upper of the two rows has the frame around it.
  const [x, y] = await pointOn(page, "Ranges", 0.5);
  await page.mouse.click(x, y - 10);
  await shows(region(page, "Range"), "clEnqueueReadBuffer, blocking 1");
});

browse("a dispatch's counters are plotted", async (page) => {
  const words = ["--counters", "--", program("lines"), resolve("../tests/programs/known-split.cl"), "split"];
  await page.goto(`${await serve(recorded("plotted", "record", ...words, "16384", "3000", "0", "8"))}#timeline`);
  await shows(page.getByLabel("Tracks"), /Cores busy peak \d\.\d\d/);
});

browse("the wheel, keys, a drag and the minimap move the view", async (page) => {
  const wall = reportOf(demo()).wall_figures.total_ns.value ?? 0;
  await page.goto(`${await serve(demo())}#timeline`);
  const isInView = (from: number, to: number) =>
    eventually(() => {
      const shares = ["from", "to"].map((name) => Number(setting(page, name)) / wall);
      assert(Math.abs((shares[0] ?? 0) - from) < 0.01 && Math.abs((shares[1] ?? 0) - to) < 0.01, `${shares}`);
    });
  await page.mouse.move(...(await pointOn(page, "Queue 1", 0.5)));
  await page.mouse.wheel(0, Math.round(-300 * Math.log(5)));
  await isInView(0.4, 0.6);
  await page.keyboard.press("d");
  await isInView(0.43, 0.63);
  await page.mouse.down();
  await page.mouse.move(...(await pointOn(page, "Queue 1", 0.75)));
  await page.mouse.up();
  await isInView(0.38, 0.58);
  await page.getByLabel("Minimap").click({ position: { x: 1400 * 0.8, y: 10 } });
  await isInView(0.7, 0.9);

  for (let presses = 0; presses < 70; presses++) await page.keyboard.press("w");
  await shows(page.getByLabel("In view"), /^20 ns$/);
  await page.keyboard.press("f");
  await isInView(0, 1);
});

browse("a range is summarised exactly", async (page) => {
  const { kernels, calls } = reportOf(demo());
  await page.goto(`${await serve(demo())}#timeline`);
  await page.keyboard.down("Shift");
  await page.mouse.move(...(await pointOn(page, "Queue 1", 0.001)));
  await page.mouse.down();
  await page.mouse.move(...(await pointOn(page, "Queue 1", 0.999)));
  await page.mouse.up();
  await page.keyboard.up("Shift");
  await shows(region(page, "Range"), ...kernels.map(({ name, count }) => `${name} ${format.count(count)} `));
  await page.keyboard.press("r");
  await shows(
    region(page, "Range"),
    ...calls
      .filter(({ name }) => !name.endsWith("Buffer"))
      .map(({ name, count, total_ns }) => `${name} ${format.count(count)} ${format.time(total_ns)}`),
  );
});

browse("a search goes to the next match, and back", async (page) => {
  await page.goto(`${await serve(demo())}#timeline?search=clEnqueueNDRangeKernel&at=0`);
  await shows(region(page, "Call"), "clEnqueueNDRangeKernel");
  const first = Number(setting(page, "call"));
  await page.keyboard.press("n");
  await eventually(() => assert(Number(setting(page, "call")) > first));
  await page.keyboard.press("Shift+N");
  await eventually(() => assert.equal(Number(setting(page, "call")), first));
  await page.getByLabel("Search").fill("no such name");
  await page.keyboard.press("Enter");
  await shows(page.locator(".toolbar"), "Nothing matches.");
});

browse("unfinished commands stand out, and can be searched for", async (page) => {
  await page.goto(`${await serve(demo())}#timeline`);
  await eventually(async () => assert((await pixelsOf(page, "memory-fill")) > 0));
  assert.equal(await pixelsOf(page, "bad"), 0);
  await page.goto(`${await serve(scenario("events", "gate_never_opens"))}#timeline`);
  await eventually(async () => assert((await pixelsOf(page, "bad")) > 20));
  await page.getByLabel("Search").fill("is:failed");
  await page.keyboard.press("Enter");
  await shows(region(page, "Command"), "It had not finished when the recording ended");
});

browse("the critical path that is drawn is the one that the report sums", async (page) => {
  const { wall_figures: wall, critical_path } = reportOf(demo());
  const url = await serve(demo());
  await page.goto(`${url}#timeline`);
  await page.getByRole("button", { name: "Critical path" }).click();
  await shows(page.getByLabel("Tracks"), "Critical path");
  const { legs, complete }: PathSegments = await (await ask(url, { ask: "route", from_ns: 0 })).json();
  const total = (some: PathSegments["legs"]) => some.reduce((sum, leg) => sum + leg.end_ns - leg.start_ns, 0);
  assert(complete);
  assert.equal(total(legs), wall.total_ns.value);
  assert.equal(total(legs.filter(({ part }) => part === "kernels")), critical_path.parts.kernels_ns);

  const longest = legs.filter(({ part }) => part === "kernels").reduce((a, b) => (total([a]) > total([b]) ? a : b));
  await page.goto(page.url().replace(/#.*/, `#timeline?path=0&from=${longest.start_ns}&to=${longest.end_ns}`));
  await eventually(async () => assert((await pixelsOf(page, "accent")) > 2000));
});

browse("a selection among many processes is in view after a reload, with its zoom", async (page) => {
  const script = 'for n in 1 2 3 4 5 6 7 8 9 10; do "$0" $n; done';
  await page.goto(`${await serve(recorded("ten", "record", "--", "sh", "-c", script, program("launches")))}#timeline`);
  await page.getByLabel("Search").fill("is:kernel");
  await page.keyboard.press("Shift+Enter");
  await shows(region(page, "Command"), "Started");
  await eventually(() => assert(setting(page, "to")));
  const zoom = await page.getByLabel("In view").innerText();
  await page.reload();
  await shows(region(page, "Command"), "Started");
  await eventually(async () => {
    const [queue, picture] = [
      await page.getByLabel("Tracks").getByText("Queue 1").last().boundingBox(),
      await canvas(page).boundingBox(),
    ];
    assert(queue && picture && queue.y > picture.y && queue.y + queue.height < picture.y + picture.height);
  });
  await region(page, "Call").getByRole("link").click();
  await shows(page.getByLabel("In view"), zoom);
});

browse("a pause is shaded", async (page) => {
  await page.addInitScript(() => {
    CanvasRenderingContext2D.prototype.fillText = (text) =>
      text === "paused" && document.body.toggleAttribute("data-paused", true);
  });
  const trace = recorded(
    "delayed",
    "record",
    "--delay",
    "1",
    "--",
    "sh",
    "-c",
    'sleep 1.2; "$0" 3',
    program("launches"),
  );
  await page.goto(`${await serve(trace)}#timeline?from=0&to=1000000000`);
  await page.locator("body[data-paused]").waitFor();
});
