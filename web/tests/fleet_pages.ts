// The dashboard of two real `serve --fleet`: over agents, and over dcgm-exporter's series alone.
// tests/integration/test_fleet_agents.py starts them and gives their addresses.
import assert from "node:assert/strict";
import type { Fixture } from "./browser";
import { browserTest, expectOnly } from "./browser";
import { chart, downloadedCsv, inspect, region, shows } from "./looking";

async function overAgents(fixture: Fixture, url: string): Promise<void> {
  const { page } = fixture;
  const follow = (panel: string, name: string) =>
    region(page, panel).getByRole("link", { name }).first().click();
  await page.goto(`${url}/#range=5m`);
  await page.locator('canvas[data-cells="8"]').waitFor();
  await shows(region(page, "All cards"), "faulty");
  await shows(page.locator(".tile"), /wasted.*1 MIG instance/);
  await inspect(fixture, "agents");
  await follow("Who uses it", "ann");
  await follow("Projects", "ann");
  await follow("Workloads", "slurm:1");
  await shows(region(page, "Now"), /compute-bound.*Evidence.*Advice/);
  await shows(chart(page, "Power"), /draw.* \d+ W/);
  // The card that was lost is on another node.
  await shows(region(page, "Events"), "Nothing happened");
  await inspect(fixture, "agents-workload");
  await follow("Nodes", "b");
  await follow("The workload's cards", "GPU 0");
  await shows(page.locator(".crumbs"), /ann.*slurm:1.*b.*GPU 0/);
  await shows(chart(page, "Verdict"), "compute-bound");

  await page.goto(`${url}/#range=5m`);
  await follow("Workloads", "user:dee");
  await follow("Workloads", "python:42");
  await shows(chart(page, "Power"), /draw.* \d+ W/);
  // The user's other process has the node's other card.
  await shows(chart(page, "Verdict"), /^Verdictcompute-boundGPU 1$/);
  await inspect(fixture, "agents-process");

  await page.goto(`${url}/#project=dee&node=b&range=5m`);
  await shows(region(page, "Time by card"), /GPU 1.*GPU 2/);
  assert.doesNotMatch(await region(page, "Time by card").innerText(), /GPU 0/);
  await inspect(fixture, "agents-node");

  await page.goto(`${url}/#node=demo-mig&gpu=0&range=5m`);
  await shows(region(page, "MIG instances"), /3g.40gb.*vision.*compute-bound.*1g.10gb.*idle, holds memory/);
  await shows(chart(page, "SM activity"), /SM activity \d+ %/);
  // The node's alerts are about other cards.
  await shows(region(page, "Events"), "Nothing happened");
  await inspect(fixture, "agents-card");

  await page.keyboard.press("2");
  await shows(region(page, "Are more GPUs needed?"), /No more GPUs|No card was watched/);
  await inspect(fixture, "agents-usage");
  assert.match(await downloadedCsv(page), /ann/);
  await page.keyboard.press("3");
  await shows(region(page, "Events"), "GPU 2 is lost");
  await shows(region(page, "Problems and findings"), /the card is lost.*Drain the node/);
  await inspect(fixture, "agents-health");
  await follow("Problems and findings", "demo-mig GPU 2");
  await shows(region(page, "Now"), "lost");
  await page.keyboard.press("u");
  await page
    .locator(".card")
    .filter({ hasText: /GPU 3.*idle.*ECC uncorrected/ })
    .click();
  await shows(region(page, "Now"), "ECC uncorrected");
  await page.keyboard.press("4");
  await follow("Nodes that draw most", "demo-mig");
  await shows(region(page, "Power limits"), "700 W");
  await inspect(fixture, "agents-power");
}

async function overExporters(fixture: Fixture, url: string): Promise<void> {
  const { page } = fixture;
  await page.goto(url);
  await page.locator('canvas[data-cells="76"]').waitFor();
  await shows(region(page, "Held and not used"), "pod:ml/notebook");
  await shows(region(page, "All cards"), "idle, reserved");
  await inspect(fixture, "exporters");
  await region(page, "Workloads").getByRole("link", { name: "slurm:9" }).click();
  await shows(region(page, "Signals"), "Only 64 of its 72 cards are drawn");
  await shows(chart(page, "Power"), /draw.* 600 W/);
  await chart(page, "Verdict").locator(".phases").nth(63).waitFor();
  assert(((await chart(page, "Verdict").boundingBox())?.height ?? Infinity) < 400);
  await shows(region(page, "Now"), /compute-bound.*Advice/);
  await inspect(fixture, "exporters-workload");
}

void browserTest(async (fixture) => {
  await overAgents(fixture, process.argv[2] ?? "");
  await overExporters(fixture, process.argv[3] ?? "");
  expectOnly(fixture.complaints);
});
