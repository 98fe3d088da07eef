// What `GET view` answers. The fields are documented in src/overview and src/watch/feed.rs.

interface Rates {
  push: number;
  fetch: number;
}

interface Page {
  period_ms: number;
  source: { alone: boolean; error: string | null };
  history: Sample[];
  totals: Totals;
  workers: ClusterWorker[];
  application_count: number;
  applications: Application[];
  tenants: Tenant[];
}

interface Sample {
  at: number;
  rates: Rates | null;
  memory: number;
  disk: number;
  held: number;
}

interface Totals {
  workers: number;
  answering: number;
  memory_limit: number;
  memory_used: number;
  disk_used: number;
  disk_free: number;
  waiting_pushes: number;
  rates?: Rates;
}

type ClusterWorker = AnsweringWorker | { address: string; state: "unreachable"; error: string };

interface AnsweringWorker {
  address: string;
  state: "ready" | "degraded" | "unwritable" | "draining";
  id: string;
  version: string;
  node: string;
  zone: string;
  uptime_ms: number;
  drain_left_ms: number | null;
  memory_limit: number;
  memory_used: number;
  unflushed_bytes: number;
  rates?: Rates;
  waiting_pushes: number;
  damaged_segments: number;
  disk_used: number;
  disk_free: number;
  disks: { name: string; state: string; used: number; free: number }[];
  application_count: number;
  applications: { id: string; held_bytes: number }[];
}

interface Application {
  id: string;
  engine_id: string;
  name: string;
  user: string;
  tenant: string;
  held_bytes: number;
  pushed_bytes: number;
  fetched_bytes: number;
  rates?: Rates;
  quiet_ms: number;
  worker_count: number;
  workers: { address: string; held_bytes: number }[];
  shuffle_count: number;
  shuffles: Shuffle[];
}

interface Shuffle {
  stored_as: number;
  label: number | null;
  held_bytes: number;
  fetched_bytes: number;
  worker_count: number;
  partitions?: Partitions;
}

interface Partition {
  id: number;
  bytes: number;
}

interface Partitions {
  count: number;
  bytes: number;
  raw_bytes: number | null;
  median: number;
  largest: Partition[];
  sampled: boolean;
  column_width: number;
  columns: (Partition | null)[];
}

interface Tenant {
  name: string;
  held_bytes: number;
  most_on_a_worker: number;
  quota: number | null;
  expires: number | null;
}

/** Text, an element, nothing, or a list of these. */
type Content = string | Element | false | null | undefined | Content[];
