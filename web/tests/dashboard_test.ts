// The dashboard in Chromium, on the real agent with a simulated driver.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ticksOf } from "../dashboard/chart/axis";
import { moodOf } from "../dashboard/parts/events";
import { linkTo, parseView } from "../dashboard/view";
import { mainLimit } from "../dashboard/words";
import type { Fixture } from "./browser";
import { GPUWHY, browserTest, expectOnly } from "./browser";
import { STORE_ERROR, playFleet } from "./dashboard_fleet";
import { chart, downloadedCsv, inspect, region, shows, viewOf } from "./looking";

const HOSTILE = `<img src=x onerror=alert(1)>"',\\&#</script>`;
const TOKEN = "a-token-for-this-test-0123456789";

function keepsViewsInLinks(): void {
  const view = parseView(linkTo({ tab: "usage", project: HOSTILE, range: { from: 1e12, to: 1.1e12 } }));
  assert.deepEqual([view.tab, view.project, view.range], ["usage", HOSTILE, { from: 1e12, to: 1.1e12 }]);
  const { tab, range } = parseView("#page=constructor&range=soon&from=2026-02-01&to=2026-01-01");
  assert.deepEqual([tab, range], ["overview", "1h"]);
}

function labelsMidnightWithTheDay(): void {
  const from = new Date(2026, 0, 5, 22, 50).getTime();
  const labels = ticksOf({ from, to: from + 3 * 3_600_000 }, 4).map(({ label }) => label);
  assert.deepEqual(labels, ["23:00", "6 Jan", "01:00"]);
}

function takesNoStateForALimit(): void {
  const resting = { suspended: 5, initializing: 4, lost: 3, idle_holding: 3, unknown: 3 };
  assert.equal(mainLimit(resting), undefined);
  assert.deepEqual(mainLimit({ ...resting, busy: 1, input_bound: 2 }), ["input_bound", 2]);
}

async function drillsDownAndUp(fixture: Fixture, url: string): Promise<void> {
  const { page } = fixture;
  await page.goto(`${url}/#range=24h`);
  await shows(page.locator("header"), "SIMULATED");
  await shows(page.locator(".card"), /GPU 2.*memory-bound/);
  await shows(page.locator(".card"), /GPU 4.*CPU saturated/);
  await inspect(fixture, "overview");
  // The week differs with the hour, but its server is always there.
  await page.getByRole("link", { name: "7d" }).click();
  await region(page, "Who uses it").getByRole("link", { name: "staff" }).click();
  await inspect(fixture, "account");
  await region(page, "Projects").getByRole("link", { name: "chat-api" }).click();
  await region(page, "Workloads").getByRole("link").first().click();
  await page.getByRole("link", { name: "Zoom to it" }).click();
  await shows(chart(page, "Verdict"), /memory-bound.*GPU 7$/);
  await shows(chart(page, "Throughput"), /tokens.s mean 2\.\d\d k/);
  await inspect(fixture, "workload");
  await region(page, "Nodes").getByRole("link", { name: "demo-node" }).click();
  await inspect(fixture, "node");
  await region(page, "The workload's cards").getByRole("link", { name: "GPU 7" }).click();
  await shows(region(page, "In the chosen range"), "Evidence");

  const link = page.url();
  await page.goto("about:blank");
  await page.goto(link);
  await shows(page.locator(".crumbs"), /staff.*chat-api.*docker:vllm.*demo-node.*GPU 7/);
  for (const heading of ["demo-node", "docker:vllm", "chat-api", "staff", "Overview"]) {
    await page.keyboard.press("u");
    await shows(page.locator("h1"), heading);
  }
}

async function zoomsWithOneCursor(fixture: Fixture, url: string): Promise<void> {
  const { page } = fixture;
  await page.goto(`${url}/#gpu=7&range=7d`);
  // The simulated agent was down for three hours.
  const line = await chart(page, "Power").locator(".stroke").first().getAttribute("d");
  assert.equal(line?.match(/M/g)?.length, 2);
  const box = await chart(page, "Power").locator("svg").boundingBox();
  assert(box);
  const moveTo = (place: number) => page.mouse.move(box.x + place * box.width, box.y + 10);
  await moveTo(1 / 3 + 1.5 / 168);
  await shows(chart(page, "Power"), /draw –/);
  await shows(chart(page, "Verdict"), "no readings");
  await moveTo(0.25);
  await shows(chart(page, "Power"), /draw \d+ W/);
  await shows(chart(page, "Memory"), "used 72.0 GiB");
  await shows(chart(page, "Throughput"), /docker:vllm, tokens.s 2\.\d\d k/);
  await page.mouse.down();
  await moveTo(0.5);
  await page.mouse.up();
  await region(page, "In the chosen range").waitFor();
  const { range } = viewOf(page);
  assert(typeof range !== "string" && Math.abs((range.to - range.from) / 3_600_000 - 42) < 1);
  await page.goBack();
  assert.equal(viewOf(page).range, "7d");
  await page.goto(`${url}/#node=demo-node&gpu=4&range=24h`);
  await shows(chart(page, "Power"), /draw \d+ W/);
  await chart(page, "Throughput").filter({ hasNotText: "Loading" }).waitFor();
  await inspect(fixture, "card");
}

async function hasTheOtherPages(fixture: Fixture, url: string): Promise<void> {
  const { page } = fixture;
  await page.goto(`${url}/#`);
  await shows(page.locator("h1"), "Overview");
  await page.keyboard.press("2");
  await shows(region(page, "Held and not used"), /held and unused.*slurm:/);
  await shows(region(page, "Usage"), "USD");
  await shows(region(page, "Budgets"), "llm-pretrain");
  await inspect(fixture, "usage");
  assert.match(await downloadedCsv(page), /chat-api/);
  await page.getByRole("button", { name: "Custom" }).click();
  await page.getByLabel("From", { exact: true }).fill("2026-01-02T10:00");
  await page.getByLabel("To", { exact: true }).fill("2026-01-01T10:00");
  await shows(page.locator("form"), "The start must be before the end.");
  await page.getByLabel("To", { exact: true }).fill("2026-01-02T11:30");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("group", { name: "Time range" }), "2 Jan 10:00 – 11:30");
  await page.goBack();
  await page.keyboard.press("3");
  await region(page, "Rules").getByRole("cell").first().waitFor();
  await inspect(fixture, "health");
  await page.keyboard.press("4");
  await shows(region(page, "Power limits"), "700 W");
  await inspect(fixture, "power");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  assert.notEqual(await background(), light);
  await page.keyboard.press("t");
}

async function showsAFleet(fixture: Fixture, url: string): Promise<void> {
  const { page, complaints } = fixture;
  await page.goto("about:blank");
  await playFleet(page, 1250, HOSTILE);
  await page.goto(url);
  await page.locator('canvas[data-cells="10000"]').waitFor();
  await shows(region(page, "Workloads"), /node-2 GPU 3 It runs slower/);
  await shows(region(page, "Workloads"), HOSTILE);
  await shows(region(page, "Who uses it"), STORE_ERROR);
  await inspect(fixture, "fleet");
  await page.getByRole("combobox", { name: "pool" }).selectOption("serve");
  await page.locator('canvas[data-cells="2000"]').waitFor();
  await page.getByRole("combobox", { name: "rack" }).selectOption("r2");
  await shows(region(page, "All cards"), STORE_ERROR);
  assert.equal(await page.locator("canvas, .tile").count(), 0, "no figures stand in for a failed answer");
  await page.goBack();
  await page.locator('canvas[data-cells="2000"]').waitFor();
  for (const key of ["ArrowRight", "ArrowRight", "ArrowDown"]) await page.locator("canvas").press(key);
  await shows(page.getByRole("status"), "node-0 GPU 5");
  await page.keyboard.press("Enter");
  await shows(region(page, "Signals"), STORE_ERROR);
  assert.deepEqual([viewOf(page).node, viewOf(page).gpu], ["node-0", "5"]);
  await page.goto("about:blank");
  await page.unrouteAll();
  expectOnly(complaints, /status of 504/);
}

function writeNode(folder: string, pid: number): string[] {
  const [scenario, token, settings] = [
    join(folder, "node.toml"),
    join(folder, "token"),
    join(folder, "gpuwhy.toml"),
  ];
  const name = JSON.stringify(HOSTILE);
  writeFileSync(
    scenario,
    `[host]\nname = "node-1"\nlike = "server"\n` +
      `[[gpu]]\nload = "matmul"\ncount = 2\n[[gpu.process]]\npid = 42\nuser = ${name}\ncommand = ${name}\n` +
      `[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = ${pid}\nuser = "ann"\nwhile_alive = true\n`,
  );
  writeFileSync(token, TOKEN, { mode: 0o600 });
  writeFileSync(settings, "[serve]\ntoken_on_loopback = true\n");
  process.env.GPUWHY_SIM_SCENARIO = scenario;
  process.env.LD_LIBRARY_PATH = join(dirname(GPUWHY), "sim");
  return [
    "serve",
    "--interval",
    "200ms",
    "--data-dir",
    join(folder, "data"),
    "--token-file",
    token,
    "--config",
    settings,
  ];
}

async function followsALiveNode(fixture: Fixture): Promise<void> {
  const { page, folder, complaints, serve, shoot } = fixture;
  const job = spawn("cat"); // It ends with its input, and so with this test at the latest.
  const words = writeNode(folder, job.pid ?? 0);
  const agent = await serve(...words, "--listen", "127.0.0.1:0");
  const asked: string[] = [];
  page.on("request", (request) => asked.push(request.url()));

  const policy = (await page.goto(agent.url))?.headers()["content-security-policy"];
  assert.equal(policy, "frame-ancestors 'none'");
  await page.getByLabel("Token", { exact: true }).fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "refused that token");
  await shoot("dashboard-token");
  await page.getByLabel("Token", { exact: true }).fill(TOKEN);
  await page.keyboard.press("Enter");
  await shows(page.locator(".card"), /GPU 2.*ann/);
  expectOnly(complaints, /status of 401/);

  job.stdin.end();
  await shows(page.locator(".card"), /GPU 2.*nobody/);
  await page.goto(`${agent.url}/#page=usage&by=user`);
  await page.reload(); // The token is not asked for again.
  await region(page, "Usage").getByRole("link", { name: HOSTILE }).click();
  await region(page, "Workloads").getByRole("link").click();
  await shows(chart(page, "Verdict"), /compute-bound.*GPU 0GPU 1$/);
  await chart(page, "Verdict").getByRole("link", { name: "GPU 0" }).click();
  await shows(region(page, "Processes").locator("code"), HOSTILE);
  assert.equal(await page.locator("img").count(), 0);
  expectOnly(complaints);

  const now = Date.now();
  await page.goto(
    `${agent.url}/${linkTo({ tab: "overview", gpu: "0", range: { from: now - 5000, to: now + 300_000 } })}`,
  );
  const runs = (count: number) =>
    page.waitForFunction(
      (least) =>
        (document.querySelector('[aria-label="Power"] .stroke')?.getAttribute("d")?.split("M").length ?? 0) >
        least,
      count,
    );
  await runs(1);
  await agent.stop();
  const stopped = Date.now();
  await shows(page.getByRole("alert"), "The agent is lost.");
  await shoot("dashboard-lost");
  await page.waitForFunction((since) => Date.now() > since + 2100, stopped); // Two of the chart's steps.
  const again = await serve(...words, "--listen", new URL(agent.url).host);
  await shows(page.locator(".pulse"), "Live");
  await runs(2);
  await page.getByRole("alert").waitFor({ state: "detached" });
  // A frozen agent closes nothing.
  again.signal("SIGSTOP");
  await shows(page.getByRole("alert"), "The agent is lost.");
  again.signal("SIGCONT");
  await page.getByRole("alert").waitFor({ state: "detached" });
  expectOnly(complaints, /net::ERR_(CONNECTION|INCOMPLETE|EMPTY|SOCKET)/);
  assert.deepEqual(
    asked.filter((url) => !url.startsWith(agent.url) || url.includes(TOKEN)),
    [],
  );

  const ran = await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "document.title = 'ran'" }));
    return document.title === "ran";
  });
  assert(!ran, "only the page's own script may run");
}

async function saysWhyCountersAreMissing(fixture: Fixture): Promise<void> {
  const agent = await fixture.serve("serve", "--demo=a100", "--listen", "127.0.0.1:0");
  await fixture.page.goto(`${agent.url}/#node=demo-a100&gpu=0`);
  await shows(region(fixture.page, "Now"), "DCGM would add");
  await fixture.page.goto("about:blank");
  await agent.stop();
}

function coloursEventsByGravity(): void {
  const mood = (kind: string, details = {}) => moodOf({ time: "", gpu: 0, message: "", kind, details });
  for (const kind of ["health_raised", "alert_firing"]) {
    const moods = ["critical", "warning", "info"].map((severity) => mood(kind, { severity }));
    assert.deepEqual(moods, ["critical", "warning", undefined]);
  }
  assert.equal(mood("health_cleared", { severity: "critical" }), undefined);
  const states = ["lost", "suspended", "ok"].map((to) => mood("gpu_state", { to }));
  assert.deepEqual(states, ["critical", undefined, undefined]);
  assert.equal(mood("xid"), "warning");
}

async function takesSuspensionForNoFault({ page, serve, shoot }: Fixture): Promise<void> {
  const agent = await serve("serve", "--demo=amd_intel", "--listen", "127.0.0.1:0");
  await page.goto(`${agent.url}/#page=power`);
  const badge = region(page, "Power limits").locator(".badge", { hasText: "suspended" });
  assert.equal(await badge.getAttribute("data-mood"), null);
  await shoot("dashboard-suspended");
  await page.goto("about:blank");
  await agent.stop();
}

coloursEventsByGravity();
keepsViewsInLinks();
labelsMidnightWithTheDay();
takesNoStateForALimit();
void browserTest(async (fixture) => {
  process.env.GPUWHY_SOCKET = join(fixture.folder, "agent.sock");
  process.env.GPUWHY_POWER_DIR = join(fixture.folder, "power");
  const demo = await fixture.serve("serve", "--demo", "--listen", "127.0.0.1:0");
  for (const run of [drillsDownAndUp, zoomsWithOneCursor, hasTheOtherPages, showsAFleet]) {
    await run(fixture, demo.url);
    expectOnly(fixture.complaints);
  }
  await demo.stop();
  await followsALiveNode(fixture);
  await saysWhyCountersAreMissing(fixture);
  await takesSuspensionForNoFault(fixture);
});
