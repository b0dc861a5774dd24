// Ways to look at the dashboard, for its tests.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Locator, Page } from "playwright-core";
import { parseView } from "../dashboard/view";
import type { Fixture } from "./browser";

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const chart = (page: Page, name: string) => page.getByRole("figure", { name, exact: true });
export const shows = (where: Locator, text: string | RegExp) =>
  where.filter({ hasText: text }).first().waitFor();
export const viewOf = (page: Page) => parseView(new URL(page.url()).hash);

async function settled(page: Page): Promise<void> {
  await page.locator("main .panel").first().waitFor();
  await page.waitForFunction(() => !document.querySelector("[aria-busy]"));
}

/** Checks the page at a phone's width, and pictures it in both themes if pictures are wanted. */
export async function inspect({ page, shoot }: Fixture, name: string): Promise<void> {
  await settled(page);
  const picture = async (suffix: string, width: number) => {
    await page.setViewportSize({ width, height: 860 });
    if (!process.env.GPUWHY_SCREENSHOTS) return;
    await page.setViewportSize({ width, height: await page.evaluate(() => document.body.offsetHeight) });
    await shoot(`dashboard-${name}-${suffix}`);
  };
  await picture("phone", 375);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, `${name} is too wide`);
  await picture("light", 1440);
  if (!process.env.GPUWHY_SCREENSHOTS) return;
  await page.keyboard.press("t");
  await picture("dark", 1440);
  await page.keyboard.press("t");
}

export async function downloadedCsv(page: Page): Promise<string> {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "CSV" }).click(),
  ]);
  return readFileSync(await file.path(), "utf8");
}
