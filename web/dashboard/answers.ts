// What the server answers, as far as the page reads it. src/agent/openapi.json is the whole.

export type Metrics = Partial<Record<string, number>>;

export interface Verdict {
  kind: string;
  basis?: string;
  confidence?: string;
  evidence?: string[];
  advice?: string[];
}

export interface Judged {
  verdict: Verdict;
  findings: { kind: string; message: string; advice?: string[] }[];
}

export interface Process {
  pid: number;
  user: string | null;
  name: string | null;
  command: string | null;
  note?: string | null;
  owner?: { label?: string | null };
  memory_bytes: number | null;
  framework_allocated_bytes?: number | null;
  framework_peak_bytes?: number | null;
  framework_fragmented_bytes?: number | null;
  sm_ratio?: number | null;
}

export interface Gpu extends Judged {
  index: number;
  uuid: string | null;
  name: string | null;
  state: string;
  state_detail?: string | null;
  counters_detail?: string | null;
  metrics: Metrics;
  absent: Partial<Record<string, string>>;
  allocations?: { label: string | null; user: string | null }[] | null;
  processes: Process[];
  processes_absent?: string | null;
  instances: Gpu[];
}

export interface Snapshot {
  time: string;
  simulated: boolean;
  host: {
    name: string | null;
    driver_version: string | null;
    cuda_version: string | null;
    driver_errors?: string[];
  };
  agent?: { driver: string; driver_detail: string | null; interval_seconds: number; arguments: string };
  gpus: Gpu[];
}

export interface Problem {
  /** These two in a fleet. An agent's message ends with its advice. */
  node?: string;
  advice?: string | null;
  kind: string;
  gpu: number | null;
  critical: boolean;
  message: string;
}

export interface Health {
  status: string;
  fleet?: boolean;
  store?: string;
  problems?: Problem[];
}

export interface Series {
  metric: string;
  gpu: number | null;
  instance?: number | null;
  mean: (number | null)[];
  min: (number | null)[];
  max: (number | null)[];
}

export interface History {
  start: string | null;
  step_seconds: number | null;
  series?: Series[];
  verdicts?: { node: string; gpu: number; kinds: (string | null)[] }[];
}

export interface Verdicts {
  gpus: (Judged & { index: number; phases: { start: string; end: string; kind: string }[] })[];
}

export interface Throughput {
  step_seconds: number;
  series: {
    kind: string;
    name: string;
    unit: string | null;
    gpus: number[];
    starts: string[];
    ends: string[];
    per_second: number[];
  }[];
}

export interface Happening {
  time: string;
  kind: string;
  node?: string;
  gpu: number | null;
  message: string;
  details: Partial<Record<string, string>>;
}

export interface Events {
  events: Happening[];
  next: number | null;
}

export interface Workload {
  id: string;
  name: string;
  user: string | null;
  project: string | null;
  account: string | null;
  first_seen: string;
  last_seen: string;
  work_unit: string | null;
  work_per_second: number | null;
}

export interface Figures {
  allocated_gpu_seconds: number;
  busy_gpu_seconds: number | null;
  busy_measured_gpu_seconds: number;
  effective_gpu_seconds: number | null;
  effective_measured_gpu_seconds: number;
  idle_gpu_seconds: number | null;
  energy_joules: number | null;
  cost: number | null;
  idle_cost: number | null;
  verdict_gpu_seconds: Metrics;
}

export interface UsageRow extends Figures {
  key: string | null;
  keys: Partial<Record<string, string | null>>;
  start?: string;
  end?: string;
  uuid?: string;
  workload?: Workload;
  unallocated?: { gpu_seconds: number };
  unobserved?: { gpu_seconds: number };
}

export interface Usage {
  simulated: boolean;
  currency: string | null;
  since: string;
  until: string;
  answer: string;
  advice: string[];
  job?: Workload;
  rows: UsageRow[];
  rows_left_out: number;
  total: Figures;
  unallocated: { gpu_seconds: number };
  unobserved: { gpu_seconds: number };
  timeline_step?: string;
  timeline?: UsageRow[];
  cards: { index: number; uuid: string; name: string | null; node: string | null }[];
  budgets: { project: string; period: string; gpu_seconds: number; used_ratio: number }[];
  notes: string[];
}

export interface Alert {
  status: string;
  rule: string;
  severity: string;
  where: string | null;
  summary: string;
  evidence: string | null;
  advice: string | null;
  since: string;
  ended: string | null;
}

export interface Alerts {
  alerts: Alert[];
  resolved: Alert[];
  rules: { name: string; severity: string; summary: string; when: string; firing: number; pending: number }[];
  receivers: { name: string; type: string; sent: number; queued: number; error: string | null }[];
}

export interface CardHealth {
  kernel_log: { read: boolean; error: string | null };
  xids: {
    gpu: number | null;
    xid: number;
    count: number;
    last_seen: string;
    meaning: string;
    advice: string;
  }[];
  gpus: { gpu: number | null; healthy: boolean | null }[];
}

export interface Power {
  changes: {
    time: string;
    user: string;
    gpu: number;
    from_watts: number | null;
    to_watts: number | null;
    reason: string;
  }[];
  failure: string | null;
  profiles: { name: string; schedule: string | null; due: boolean }[];
}

export interface FleetGpu {
  index: number;
  name: string | null;
  state: string;
  verdict: string;
  utilization_ratio: number | null;
  sm_active_ratio: number | null;
  memory_used_ratio: number | null;
  power_watts: number | null;
  temperature_celsius: number | null;
  workloads: string[];
}

export interface FleetNode {
  name: string;
  pool: string | null;
  state: string;
  gpus: FleetGpu[];
}

export interface FleetWorkload {
  name: string;
  user: string | null;
  project: string | null;
  nodes: string[];
  gpus: number;
  utilization_ratio: number | null;
  sm_active_ratio: number | null;
  verdict: string | null;
  /** These two are filled when the question names a workload. */
  evidence?: string[];
  advice?: string[];
  straggler: { node: string; gpu: number | null; message: string } | null;
}

export interface Fleet {
  simulated: boolean;
  source: string;
  answer: string;
  totals: {
    nodes: number;
    nodes_lost: number;
    gpus: number;
    gpus_ok: number;
    allocated_gpus: number | null;
    busy_gpus: number | null;
    effective_gpus: number | null;
    idle_holding_gpus: number;
    idle_holding_instances: number;
    idle_allocated_gpus: number;
    power_watts: number | null;
    verdicts: Metrics;
  };
  tags: Record<string, string[]>;
  nodes: FleetNode[];
  workloads: FleetWorkload[];
  workloads_left_out: number;
  problems: Problem[];
  problems_left_out: number;
  alerts: { node: string; gpu: number | null; name: string; severity: string }[];
}
