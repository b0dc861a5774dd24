// Starts the system's Chromium, and programs that print an address. For tests and benchmarks.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Browser, Page } from "playwright-core";
import { chromium } from "playwright-core";

export const GPUWHY = resolve(process.env.GPUWHY_BUILD ?? "../build", "gpuwhy");

export function launchBrowser(): Promise<Browser> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = [process.env.GPUWHY_CHROMIUM ?? ""]
    .concat(
      ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
        folders.map((at) => join(at, name)),
      ),
    )
    .find(existsSync);
  if (!executablePath) throw new Error("Chromium is not on PATH. Install it, or name it in GPUWHY_CHROMIUM.");
  // No name resolves, so that the browser reaches nothing but our own server.
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return chromium.launch({ executablePath, args });
}

export interface Server {
  url: string;
  stop(): Promise<void>;
  signal(name: NodeJS.Signals): void;
}

export async function startServer(program: string, words: string[]): Promise<Server> {
  const child = spawn(program, words, { stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  let errors = "";
  child.stderr.on("data", (text: Buffer) => (errors += text.toString()));
  const stop = async () => {
    child.kill();
    child.kill("SIGCONT");
    await closed;
  };
  const signal = (name: NodeJS.Signals) => void child.kill(name);
  for await (const url of createInterface({ input: child.stdout })) return { url, stop, signal };
  await closed;
  throw new Error(`${program} printed no address: ${errors}`);
}

export interface Fixture {
  page: Page;
  /** An empty one, removed afterwards. */
  folder: string;
  /** What the page has thrown or written to its console. */
  complaints: string[];
  /** Starts gpuwhy with these words, and stops it afterwards. */
  serve: (...words: string[]) => Promise<Server>;
  /** Leaves a picture in the folder that GPUWHY_SCREENSHOTS names, if it is set. */
  shoot: (name: string) => Promise<void>;
}

/** Takes away what the browser itself logs of requests that were meant to fail. Nothing else may be there. */
export function expectOnly(complaints: string[], expected = /^$/): void {
  assert.deepEqual(
    complaints.splice(0).filter((text) => !expected.test(text)),
    [],
  );
}

/** The whole of a `*_test.ts`. Its cases share one browser, whose start takes longer than most of them. */
export async function browserTest(run: (fixture: Fixture) => Promise<void>): Promise<void> {
  const browser = await launchBrowser();
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, colorScheme: "light" });
  const folder = mkdtempSync(join(tmpdir(), "gpuwhy-"));
  const servers: Server[] = [];
  const complaints: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => complaints.push(message.text()));
  const serve = async (...words: string[]) => {
    const server = await startServer(GPUWHY, words);
    servers.push(server);
    return server;
  };
  const shoot = async (name: string) => {
    const pictures = process.env.GPUWHY_SCREENSHOTS;
    if (pictures) await page.screenshot({ path: join(pictures, `${name}.png`) });
  };
  try {
    await run({ page, folder, complaints, serve, shoot });
  } catch (error) {
    await shoot("failure");
    throw error;
  } finally {
    await Promise.all([browser.close(), ...servers.map((server) => server.stop())]);
    rmSync(folder, { recursive: true });
  }
}
