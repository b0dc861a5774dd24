// A stand-in for a fleet's server: it answers as docs/fleet.md says, for any number of nodes.
import type { Page } from "playwright-core";
import type { Fleet, FleetNode } from "../dashboard/answers";

const KINDS = [
  "compute_bound",
  "compute_bound",
  "compute_bound",
  "memory_bound",
  "input_bound",
  "idle",
  "idle_holding",
];

function nodeAt(at: number): FleetNode {
  const verdict = KINDS[Math.floor(at / 9) % KINDS.length] ?? "";
  const load = verdict.startsWith("idle") ? 0 : 0.9;
  const card = (index: number) => ({
    index,
    name: "NVIDIA H100 80GB HBM3",
    state: "ok",
    verdict,
    utilization_ratio: load,
    sm_active_ratio: load * 0.8,
    memory_used_ratio: load,
    power_watts: 70 + 600 * load,
    temperature_celsius: 30 + 40 * load,
    workloads: [],
  });
  return {
    name: `node-${at}`,
    pool: at % 5 ? "train" : "serve",
    state: "ok",
    gpus: [0, 1, 2, 3, 4, 5, 6, 7].map(card),
  };
}

function fleetOf(nodes: FleetNode[], name: string): Fleet {
  const gpus = nodes.length * 8;
  const straggler = { node: "node-2", gpu: 3, message: "It runs slower than its peers." };
  const job = { name, user: name, project: null, nodes: ["node-1", "node-2"], gpus: 16, straggler };
  return {
    simulated: true,
    source: "gpuwhy",
    answer: `${gpus} cards.`,
    totals: {
      nodes: nodes.length,
      nodes_lost: 0,
      gpus,
      gpus_ok: gpus,
      verdicts: { compute_bound: gpus },
      allocated_gpus: gpus,
      busy_gpus: gpus / 2,
      effective_gpus: null,
      idle_holding_gpus: 0,
      idle_holding_instances: 0,
      idle_allocated_gpus: 0,
      power_watts: null,
    },
    tags: { pool: ["serve", "train"], rack: ["r1", "r2"] },
    nodes,
    workloads: [{ ...job, utilization_ratio: 0.9, sm_active_ratio: null, verdict: "compute_bound" }],
    workloads_left_out: 0,
    problems: [],
    problems_left_out: 0,
    alerts: [],
  };
}

export const STORE_ERROR = "the store did not answer within 30 s";

/** The store fails for everything but the overview, and for that too under the tag rack=r2. */
export async function playFleet(page: Page, nodeCount: number, jobName: string): Promise<void> {
  const all = Array.from({ length: nodeCount }, (_, at) => nodeAt(at));
  await page.route("**/health", (route) =>
    route.fulfill({ json: { status: "ok", fleet: true, store: "http://store" } }),
  );
  await page.route("**/api/v1/**", (route) => {
    const { pathname, searchParams } = new URL(route.request().url());
    if (!pathname.endsWith("/fleet") || searchParams.get("tag") === "rack=r2")
      return route.fulfill({ status: 504, json: { schema: 1, error: STORE_ERROR } });
    const nodes = all.filter(({ pool }) => pool === (searchParams.get("pool") ?? pool));
    return route.fulfill({ json: fleetOf(nodes, jobName) });
  });
}
