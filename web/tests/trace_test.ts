// The trace viewer in Chromium, served and as one file.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { formatMoment, formatNs } from "../shared/format";
import { briefName } from "../trace/names";
import type { Fixture } from "./browser";
import { GPUWHY, browserTest, expectOnly } from "./browser";
import { HOSTILE, TracePage, smallTrace } from "./trace_page";

const US = 1000;

async function open(page: Page, url: string): Promise<TracePage> {
  await page.goto("about:blank");
  await page.goto(url);
  return new TracePage(page);
}

const isGreen = ([red = 0, green = 0]: number[]) => green > red + 40;
const isBlue = ([red = 0, , blue = 0]: number[]) => blue > red + 12;
const isAmber = ([red = 0, , blue = 0]: number[]) => red > blue + 100;

function writesTimesAndNames(): void {
  assert.deepEqual([999, 999_600, 12_345_678].map(formatNs), ["999 ns", "1.00 ms", "12.3 ms"]);
  assert.equal(formatMoment(3_600_000_001_000, 1000), "3600.000\u202f001 s");
  assert.deepEqual(
    ["void at::native::fill<int>(int)", "ProfilerStep#3", "cudaFree", "cutlass_gemm", "aten::"].map(
      briefName,
    ),
    ["fill<int>(int)", "Step 3", "Free", "cutlass_gemm", "aten::"],
  );
}

async function drawsAndZooms(view: TracePage): Promise<void> {
  const { mouse, keyboard } = view.page;
  assert.deepEqual(await view.drawn(), [0, 1000 * US]);
  assert(isGreen(await view.colour("Stream 7", 200 * US)));
  assert(isGreen(await view.colour("Stream 7", 925 * US)), "kernels narrower than a pixel are drawn");
  assert(!isGreen(await view.colour("Stream 7", 550 * US)));
  assert(isAmber(await view.colour("Idle gaps", 550 * US)));

  await mouse.move(...(await view.point("Stream 7", 925 * US)));
  await mouse.wheel(0, -2400);
  const [from, to] = await view.drawn((start, end) => end - start < US);
  assert(Math.abs(from - 925 * US) < 3 * US, "the moment under the pointer stays there");
  await view.drag("Stream 7", to - 100, to - 400);
  await view.drawn((start) => Math.abs(start - from - 300) < 5);
  await keyboard.press("s");
  await view.drawn((start, end) => end - start > 1.4 * (to - from));
  await keyboard.press("0");
  await view.drawn((start, end) => start === 0 && end === 1000 * US);
}

async function followsLinks(view: TracePage): Promise<void> {
  await view.click("Stream 7", 200 * US);
  assert.match(await view.panel("Details", "gemm"), /Duration 200 µs .*Grid 64 × 2 × 1 .*Queued for 50 µs/);
  await view.page.getByRole("group", { name: "Launched by" }).getByRole("button").click();
  assert.match(
    await view.panel("Details", "API calls"),
    /cudaLaunchKernel Duration 30.0 µs .* Launched gemm/,
  );
  await view.click("Stream 7", 925 * US);
  assert.match(await view.panel("Details", "tiny"), /Duration 50 ns/);
  await view.page.keyboard.press("Escape");
}

async function searches(view: TracePage): Promise<void> {
  const { page } = view;
  await page.keyboard.press("/");
  await page.keyboard.type("NESTED 7");
  await page.getByText("1 match", { exact: true }).waitFor();
  assert(!isGreen(await view.colour("Stream 7", 200 * US)), "the rest fades");
  await page.keyboard.press("Enter");
  await view.panel("Details", "nested 7");
  await page.getByRole("button", { name: "fold" }).waitFor();
  await page.getByLabel("Search names").fill("tiny");
  await page.getByText("500 matches").waitFor();
  await page.keyboard.press("Shift+Enter");
  assert.match(await view.panel("Details", "tiny"), /Start 949.900 µs/);
  await page.keyboard.press("Enter");
  await view.panel("Details", "900.000 µs");
  await page.getByLabel("Search names").fill("");
  await page.keyboard.press("Escape");
  await page.keyboard.press("0");
  await view.drawn((from, to) => to - from === 1000 * US);
}

async function summarises(view: TracePage): Promise<void> {
  await view.page.keyboard.down("Shift");
  await view.drag("Stream 7", 60 * US, 850 * US);
  await view.page.keyboard.up("Shift");
  assert.match(await view.panel("Selection", /idle 500 µs, 6[67] %/), /gemm 1 200 µs/);
  await view.page.keyboard.press("Escape");
}

async function keepsNamesAsText(view: TracePage): Promise<void> {
  await view.page.mouse.move(...(await view.point("Stream 7", 850 * US)));
  assert((await view.page.getByRole("tooltip").innerText()).startsWith("</script><img"));
  await view.click("Stream 7", 850 * US);
  await view.panel("Details", "onerror");
  assert.equal(await view.page.locator(".name").textContent(), HOSTILE);
  assert.equal(await view.page.locator("img").count(), 0);
  assert.equal(await view.page.evaluate("window.hacked"), undefined);
}

async function jumpsAndRestores(view: TracePage): Promise<void> {
  await view.page
    .getByRole("button", { name: /loader.*Show/i })
    .first()
    .click();
  assert.match(await view.panel("Details", "data loader"), /Duration 500 µs .*enumerate\(DataLoader\)/);
  await view.page.keyboard.press("w");
  const range = await view.drawn((from) => from > 0);
  await view.page.waitForURL(new RegExp(`ns=${range.join("-")}&event=`));
  await view.page.reload();
  assert.deepEqual(await view.drawn(), range);
  await view.panel("Details", "data loader");
}

async function listsAFolder({ page, shoot }: Fixture, url: string): Promise<void> {
  const view = await open(page, url);
  await page.getByText("4 reports").waitFor();
  await shoot("reports");
  await page.getByRole("link", { name: "cut <b>.json" }).click();
  await page.getByRole("status").filter({ hasText: "cut <b>.json" }).waitFor();
  await view.drawn();
  await shoot("truncated");
  await page.goBack();
  await page.getByRole("link", { name: "host only.json" }).click();
  await view.panel("Findings", /no GPU work/i);
  await view.drawn();
  await page.getByRole("link", { name: "Reports" }).click();
  await page.getByRole("link", { name: "broken.json" }).click();
  await page
    .getByRole("alert")
    .filter({ hasText: /broken.json.*byte/ })
    .waitFor();
}

async function showsTheDemo({ page, serve, shoot }: Fixture): Promise<void> {
  const server = await serve("trace", "view", "--no-open", "--demo");
  const view = await open(page, server.url);
  await page.getByText("SIMULATED", { exact: true }).waitFor();
  await view.panel("Whole run", "GPU work");
  const light = await view.colour("Stream 20", 0);
  const [busy, idle] = [
    await view.colour("SM activity", 130e6, 24),
    await view.colour("SM activity", 5e6, 24),
  ];
  assert(isBlue(busy) && !isBlue(idle), "the area below a metric is filled");
  await shoot("demo-light");
  await page.getByLabel("Switch between light and dark").click();
  await page.locator("html[data-theme=dark]").waitFor();
  assert.notDeepEqual(await view.colour("Stream 20", 0), light);
  await page.getByRole("button", { name: /Show/ }).first().click();
  await view.panel("Details", "data loader");
  await view.drawn();
  await shoot("demo-dark");
  await server.stop();
  await page.keyboard.press("w");
  await page.getByRole("alert").filter({ hasText: "gpuwhy does not answer" }).waitFor();
}

async function run(fixture: Fixture): Promise<void> {
  const { page, folder, complaints, serve } = fixture;
  const reports = join(folder, "reports");
  const trace = smallTrace();
  const hostOnly = { traceEvents: [{ ph: "X", cat: "cpu_op", name: "add", pid: 1, tid: 1, ts: 5, dur: 0 }] };
  mkdirSync(reports);
  writeFileSync(join(reports, "small.json"), trace);
  writeFileSync(join(reports, "cut <b>.json"), trace.slice(0, trace.length / 2));
  writeFileSync(join(reports, "host only.json"), JSON.stringify(hostOnly));
  writeFileSync(join(reports, "broken.json"), trace.replace('"ts":5100', '"ts":?'));
  const file = join(folder, "page.html");
  execFileSync(GPUWHY, ["trace", "view", join(reports, "small.json"), "--html", file], { stdio: "pipe" });
  const { url } = await serve("trace", "view", "--no-open", reports);

  const sights = [];
  for (const address of [`${url}#report=small.json`, pathToFileURL(file).href]) {
    const view = await open(page, address);
    await view.drawn();
    const text = await view.panel("Whole run", "GPU work");
    sights.push({ text, picture: await page.locator(".area canvas").screenshot() });
    for (const each of [
      drawsAndZooms,
      followsLinks,
      searches,
      summarises,
      keepsNamesAsText,
      jumpsAndRestores,
    ]) {
      console.log(each.name, address.slice(0, 4));
      await each(view);
    }
  }
  assert.equal(sights[0]?.text, sights[1]?.text);
  assert(sights[0]?.picture.equals(sights[1]?.picture ?? Buffer.of()), "the file draws what the server does");
  expectOnly(complaints);

  await listsAFolder(fixture, url);
  await showsTheDemo(fixture);
  // The browser reports the broken file's refusal, and the stopped server.
  expectOnly(complaints, /^Failed to load resource/);
}

writesTimesAndNames();
void browserTest(run);
