// The dashboard's wording and small sums.
import { formatMetric, formatPercent } from "../shared/format";
import type { Figures, Gpu, Metrics } from "./answers";
import type { View } from "./view";

export const UNKNOWN_NAME = "(unknown)";
export const NONE = "–";

const VERDICTS = new Map([
  ["compute_bound", "compute-bound"],
  ["memory_bound", "memory-bound"],
  ["communication_bound", "communication-bound"],
  ["input_bound", "input-bound"],
  ["underfilled", "underfilled"],
  ["throttled", "throttled"],
  ["busy", "busy"],
  ["idle_holding", "idle, holds memory"],
  ["reserved", "idle, reserved"],
  ["idle", "idle"],
  ["unknown", "unknown"],
  ["faulty", "faulty"],
]);
/** A card that is suspended or initializing gives no readings either, but nothing is wrong with it. */
export const isFault = (state: string) => ["lost", "unresponsive", "denied"].includes(state);

const SPELLINGS = ["CPU", "ECC", "GPU", "MIG", "NVLink", "OOM", "PCIe", "Xid"];

/** "cpu_saturated" becomes "CPU saturated". */
export const plain = (kind: string) =>
  kind
    .split("_")
    .map((word) => SPELLINGS.find((spelt) => spelt.toLowerCase() === word) ?? word)
    .join(" ");
export const verdictLabel = (kind: string) => VERDICTS.get(kind) ?? plain(kind);
/** The name of a verdict's or a state's colour in the styles. */
export const hueOf = (kind: string) => (VERDICTS.has(kind) ? kind : isFault(kind) ? "fault" : "unknown");

export type Maybe = number | null | undefined;
export const known = (value: Maybe): value is number => typeof value === "number";
export const metric = (name: string, value: Maybe) => (known(value) ? formatMetric(name, value) : NONE);
export const percent = (ratio: Maybe) => (known(ratio) ? formatPercent(ratio) : NONE);
export const over = (part: Maybe, whole: Maybe) => (known(part) && whole ? part / whole : undefined);

export function sum(values: Maybe[]): number | undefined {
  const read = values.filter(known);
  return read.length > 0 ? read.reduce((a, b) => a + b) : undefined;
}
export const mean = (values: Maybe[]) => over(sum(values), values.filter(known).length);

export function amount(value: Maybe, decimals = 1): string {
  if (!known(value)) return NONE;
  const least = 10 ** -decimals;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value > 0 && value < least / 2
    ? `<${least.toFixed(decimals)}`
    : value.toLocaleString("en-US", digits);
}
export const hours = (seconds: Maybe) =>
  amount(over(seconds, 3600), seconds && seconds < 0.995 * 3600 ? 2 : 1);
/** With its unit, which is smaller than hours where those would round to nothing. */
export const gpuTime = (seconds: number) =>
  seconds > 0 && seconds < 60
    ? `${amount(seconds, 0)} GPU-s`
    : seconds > 0 && seconds < 1800
      ? `${amount(seconds / 60)} GPU-min`
      : `${hours(seconds)} GPU-h`;
export const watts = (value: Maybe) =>
  known(value) && value >= 10_000 ? `${amount(value / 1000)} kW` : metric("watts", value);

export const busyShare = (of: Figures) => over(of.busy_gpu_seconds, of.busy_measured_gpu_seconds);
export const effectiveShare = (of: Figures) =>
  over(of.effective_gpu_seconds, of.effective_measured_gpu_seconds);

/** The largest first. */
export function ranked(amounts: Metrics): [string, number][] {
  return Object.entries(amounts)
    .flatMap(([name, value]): [string, number][] => (value ? [[name, value]] : []))
    .sort((a, b) => b[1] - a[1]);
}

/** The commonest verdict of the cards that work. A card that cannot be read is counted by its state. */
export const mainLimit = (counts: Metrics) =>
  ranked(counts).find(([kind]) => VERDICTS.has(kind) && !/^(idle|unknown)/.test(kind));

export const kindOf = (gpu: Gpu) => (gpu.state === "ok" ? gpu.verdict.kind : gpu.state);
export const modelOf = (name: string | null) => name?.replace(/^NVIDIA (GeForce )?/, "") ?? "";

export function describeRange({ range }: View): string {
  return typeof range === "string" ? `last ${range}` : "chosen range";
}

const two = (number: number) => String(number).padStart(2, "0");
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

// All in the browser's zone.
export const formatDay = (ms: number) => DAY.format(ms);
export function formatClock(ms: number, seconds = true): string {
  const date = new Date(ms);
  return `${two(date.getHours())}:${two(date.getMinutes())}${seconds ? `:${two(date.getSeconds())}` : ""}`;
}
export function formatTime(time: number | string, seconds = true): string {
  const ms = new Date(time).getTime();
  return Number.isNaN(ms) ? NONE : `${formatDay(ms)} ${formatClock(ms, seconds)}`;
}
