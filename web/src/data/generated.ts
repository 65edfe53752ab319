// Generated from the Rust types, whose comments apply, by `npm run types`. Do not edit.

/** A row without the bare keys of its marked figures, so that those can be shown only with their marks. */
export type WithFigures<Row, Figures> = Omit<Row, keyof Figures> & { figures: Figures };

/** A line's cost, whose mark is in its kernel's `bases`. `figures.ts` puts the two together. */
export type BareCost = { readonly isBare: true } | null;

export type Access = {
  text: string;
  writes: boolean;
  bytes: number | null;
  stride_bytes: number | null;
  line_use: number | null;
};

export type Alternative = { group_size: number; occupancy: number | null; at_most: number };

export type Amount = { count: number; bytes: number | null; places: Array<Place> };

export type Anchor = { call: number; name: string; queue: number; start_ns: number; end_ns: number };

export type Answers = {
  summary: Summary;
  profile: Profile;
  source: Source | null;
  slices: Array<Array<Array<Slice>>>;
  range: Array<RangeRow>;
  find: Found | null;
  durations: Durations;
  call: Inspection | null;
  calls: CallsPage;
  memory: MemoryListing;
  route: PathSegments;
  comparison: Comparison | null;
  process_range: Array<RangeRow>;
  enqueued: Array<EnqueuedRow>;
  context: CallContext | null;
  device_stacks: Array<StackTime>;
};

export type Argument = unknown;

export type Avoidable = { fault: Fault; file: string; line: number; share: number; is_measured?: boolean };

export type Basis =
  | { basis: "measured" }
  | { basis: "sampled" }
  | { basis: "estimated"; error: number | null }
  | { basis: "unknown"; reason: string };

export type BlockKind = "buffer" | "sub-buffer" | "image" | "pipe" | "svm" | "foreign";

export type BlockRow = {
  process: number;
  name: string;
  kind: BlockKind;
  context: number | null;
  bytes: number | null;
  parent: string | null;
  flags: string | null;
  creator: Place;
  created_ns: number;
  released_ns: number | null;
  leaked: boolean | null;
  uses: number | null;
  kernels: Array<string>;
};

export type Bound = "memory" | "compute" | "latency" | "launch";

export type Branch = { taken: number; not_taken: number; divergence: number | null };

export type BuildRow = {
  build: string;
  origin: Origin;
  options: string;
  count: number;
  total_ns: number | null;
  failed: boolean;
  kernels: Array<string>;
  variant: string | null;
};

export type CallContext = { stack: Array<StackFrame>; arguments: Array<LaunchArgument> };

export type CallRecord = {
  rank?: number | null;
  process: number;
  thread: number;
  name: string;
  start_ns: number;
  end_ns: number | null;
  repeats?: number | null;
  result: number | null;
  error: string | null;
  returned?: Argument | null;
  args: Record<string, unknown>;
  kernel?: string | null;
  display_name?: string | null;
  build?: string | null;
  site?: Site | null;
  range?: string | null;
  command?: CommandRecord | null;
};

export type CallRow = {
  name: string;
  count: number;
  repeats: number;
  errors: number;
  total_ns: number | null;
  max_ns: number | null;
};

export type CallsPage = { rows: Array<CallsPageRow>; more: boolean; total: number };

export type CallsPageRow = { call: number; record: CallRecord };

export type CallsWanted = {
  name: string;
  kernel: string | null;
  build: string | null;
  failed: boolean;
  from_ns: number;
  to_ns: number | null;
  page: number;
};

export type Catalog = {
  end_ns: number;
  processes: Array<ProcessName>;
  tracks: Array<Track>;
  labels: Array<Label>;
  demangled: { [key in string]: string };
  pauses: Array<[number, number]>;
  landmarks: Array<Landmark>;
};

export type Change = {
  old: number | null;
  new: number | null;
  change: number | null;
  noise: number | null;
  verdict: Verdict;
};

export type Cluster = {
  size: number | null;
  hosts: number;
  alignment_error_ns: number | null;
  busiest_rank: number | null;
  ranks: Array<WithFigures<RankRow, GroupFigures>>;
  figures: ClusterFigures;
};

export type ClusterFigures = { imbalance: Marked<number> };

export type CommandChange = {
  name: string;
  old_count: number;
  new_count: number;
  old_ns: number | null;
  new_ns: number | null;
};

export type CommandRecord = {
  kind: string;
  device: string;
  queue: number;
  bytes: number | null;
  status: string;
  error: string | null;
  raw: TimesRecord;
  counters: { [key in string]: CounterValue } | null;
  queued_ns: number | null;
  submit_ns: number | null;
  start_ns: number | null;
  end_ns: number | null;
};

export type ComparedIterations = {
  pace_ns: Change;
  median_ns: Change;
  p95_ns: Change;
  count: Change;
  idle_ns: Change;
  commands: Array<CommandChange>;
};

export type ComparedRow = {
  name: string;
  display_name: string;
  old: RowSide | null;
  new: RowSide | null;
  typical_ns: Change;
  count: Change;
  remarks: Array<string>;
};

export type Comparison = {
  schema: number;
  old: Side;
  new: Side;
  iterations: ComparedIterations | null;
  ranges: Array<WithFigures<ComparedRow, RowFigures>>;
  totals: Array<WithFigures<Figure, OldAndNew>>;
  kernels: Array<WithFigures<ComparedRow, RowFigures>>;
  transfers: Array<WithFigures<ComparedRow, RowFigures>>;
  calls: Array<WithFigures<ComparedRow, RowFigures>>;
  memory: Array<WithFigures<Figure, OldAndNew>>;
  lines: Array<WithFigures<LineRow, LineFigures>>;
  notes: Array<string>;
};

export type ContextRow = {
  process: number;
  context: number | null;
  peak_bytes: number;
  peak_ns: number;
  curve?: Array<Point>;
};

export type CostBases = { share: Basis; cycles: Basis };

export type CounterSource = "live" | "replay" | "counts" | "file";

export type CounterValue = number | number;

export type Coverage = { files: Array<string>; has_calls: boolean; has_timeline: boolean };

export type CpuFigures = { cpu_ns: Marked<number>; share: Marked<number> };

export type CpuPart = "program" | "runtime" | "compiler" | "kernels" | "clscope" | "unsampled";

export type CriticalPath = { parts: Parts; kernels: Array<PathKernelRow>; left_out: number };

export type DeviceFigures = { busy_ns: Marked<number> };

export type DeviceRow = {
  commands: number;
  busy_ns: number;
  label: string;
  name: string | null;
  vendor: string | null;
  type: string | null;
  version: string | null;
  driver: string | null;
  platform: string | null;
  platform_version: string | null;
  compute_units: number | null;
  clock_mhz: number | null;
  max_work_group_size: number | null;
  max_work_item_sizes: Array<number>;
  max_allocation_bytes: number | null;
  global_memory_bytes: number | null;
  local_memory_bytes: number | null;
  unified_memory: boolean | null;
  vector_width: number | null;
  wave_size: number | null;
  overlaps_transfers: boolean | null;
  compute_capability: [number, number] | null;
  gfx_generation: number | null;
  ip_version: [number, number] | null;
  units_per_core: number | null;
  threads_per_unit: number | null;
};

export type DifferenceKind = "extra-commands" | "slower-commands" | "builds" | "waiting" | "calls" | "host";

export type Durations = { min_ns: number; max_ns: number; histogram: Array<number>; moments: Array<Moment> };

export type EnqueuedRow = { name: string; count: number; untimed: number; total_ns: number };

export type Evidence = { what: string } & (
  | { count: number }
  | { ns: number }
  | { bytes: number }
  | { share: number }
  | { bytes_per_second: number }
);

export type Experimented = { dispatch: number; replay_ns: number };

export type FailedCallRow = { name: string; result: number; error: string; count: number };

export type Fault = "uncoalesced" | "divergence" | "doubles";

export type Figure = {
  name: string;
  unit: FigureUnit;
  gates: boolean;
  old: number | null;
  new: number | null;
  change: number | null;
  noise: number | null;
  verdict: Verdict;
};

export type FigureUnit = "ns" | "bytes" | "count";

export type Finding = {
  rule: Rule;
  message: string;
  count: number;
  saving_ns: number | null;
  evidence: Array<Evidence>;
  place: Place;
  other_places: Array<Place>;
  fix: string;
};

export type FindingFigures = { saving_ns: Marked<number> };

export type Found = { track: number; start_ns: number; end_ns: number; call: number };

export type FunctionRow = { name: string; within: string; cpu_ns: number; share: number };

export type GapRow = {
  start_ns: number;
  duration_ns: number;
  parts: Parts;
  longest_call: string | null;
  ended_by: Place | null;
};

export type GroupFigures = { kernel_ns: Marked<number> };

export type Hardware = {
  stalls: Array<Stall>;
  load_wait_share: number;
  waits_for: Array<SourceLine>;
  instructions: number | null;
  active_lanes: number | null;
  sectors: number | null;
  ideal_sectors: number | null;
};

export type HostLineRow = {
  site: Site | null;
  count: number;
  errors: number;
  total_ns: number | null;
  device_ns: number | null;
  waiting_ns: number | null;
  bytes: number | null;
  stacks: number;
  estimated: boolean;
};

export type Hotspot = { part: CpuPart; stack: Array<string>; cpu_ns: number };

export type Idle = { gaps: number; total_ns: number; parts: Parts; recording_ns: number; longest: Array<GapRow> };

export type Inspection = {
  call: number;
  process: number;
  record: CallRecord;
  command: Anchor | null;
  waits_for: Array<Anchor>;
};

export type Instruction = {
  symbol?: string | null;
  address: number;
  text: string;
  file: string | null;
  line: number | null;
  samples: number;
  share?: number | null;
  class?: InstructionClass | null;
  executions?: number | null;
  waits_for?: Array<number>;
};

export type InstructionClass =
  "vector" | "scalar" | "special" | "global" | "constant" | "local" | "scratch" | "wait" | "branch";

export type InstructionMix = {
  file: string | null;
  first_line: number;
  last_line: number;
  text: string;
  address?: number | null;
  unrolled?: number | null;
  instructions: { [key in InstructionClass]?: number };
  executions: { [key in InstructionClass]?: number };
  uncounted: number;
};

export type IterationCommand = { name: string; is_kernel: boolean; count: number; total_ns: number | null };

export type IterationDifference = { kind: DifferenceKind; name: string | null; count: number; extra_ns: number | null };

export type IterationFigures = { idle_share: Marked<number>; alone_ns: Marked<number> };

export type Iterations = {
  count: number;
  start_ns: number;
  end_ns: number;
  warm_up: number;
  steady_from_ns: number;
  median_ns: number;
  p95_ns: number | null;
  is_undisturbed: boolean;
  alone_ns: number | null;
  idle_share: number | null;
  kernel_share: number | null;
  commands: Array<IterationCommand>;
  typical: TypicalIteration | null;
  outlier_count: number;
  outliers: Array<Outlier>;
};

export type KernelFacts = {
  max_group_size: number | null;
  preferred_multiple: number | null;
  required_group_size: number | null;
  local_bytes: number | null;
  private_bytes: number | null;
  spill_bytes: number | null;
  sub_group_size: number | null;
  registers: number | null;
};

export type KernelFigures = {
  total_ns: Marked<number>;
  share: Marked<number>;
  min_ns: Marked<number>;
  median_ns: Marked<number>;
  p95_ns: Marked<number>;
  max_ns: Marked<number>;
  occupancy: Marked<number>;
};

export type KernelLines = {
  bases: CostBases;
  name: string;
  display_name?: string | null;
  build: string | null;
  device: string;
  rank?: number | null;
  method: string | null;
  estimated: boolean;
  dispatch: number | null;
  replay: Replay | null;
  dispatches: number;
  total_ns: number | null;
  cycles: number | null;
  samples: number;
  work?: Work | null;
  avoidable?: Array<Avoidable>;
  savings: Array<Saving>;
  experimented?: Experimented | null;
  lines: Array<Line>;
  loops: Array<Region>;
  functions: Array<Region>;
  unplaced: Array<Unplaced>;
  instructions?: Array<Instruction>;
  machine_code?: MachineCode | null;
  problems: Array<Problem>;
};

export type KernelRow = {
  name: string;
  display_name: string;
  build: string | null;
  device: string;
  site: Site | null;
  other_sites: number;
  count: number;
  untimed: number;
  total_ns: number | null;
  estimated: boolean;
  error_ns: number | null;
  share: number | null;
  min_ns: number | null;
  median_ns: number | null;
  p95_ns: number | null;
  max_ns: number | null;
  sizes: Array<SizeRow>;
  other_sizes: number;
  occupancy: number | null;
  resources: Occupancy;
  work_group_info: KernelFacts;
  counters: { [key in string]: CounterValue | null };
  counter_sources: { [key in string]: CounterSource };
  counter_reasons: { [key in string]: string };
  roofline: WithFigures<Roofline, RooflineFigures> | null;
};

export type Label = { name: string; kind: string; build: string | null; device: string | null };

export type Landmark = { number: number; start_ns: number; end_ns: number };

export type LaunchArgument = { index: number; name: string | null; value: string | null };

export type LeakRow = { kind: string; count: number; bytes: number | null; places: Array<Place> };

export type LimitRow = { name: string; counted_ns: number; outside_ns: number };

export type Limiter = "group-size" | "vector-registers" | "scalar-registers" | "local-memory";

export type Line = {
  file: string;
  line: number;
  source_line?: number | null;
  text: string;
  inclusive_share: BareCost;
  executions: number | null;
  hardware?: Hardware | null;
  share: BareCost;
  time_ns: BareCost;
  cycles: BareCost;
  samples: number;
  branches?: Array<Branch>;
  loops?: Array<Trips>;
  accesses?: Array<Access>;
};

export type LineFigures = { time: OldAndNew };

export type LineRow = {
  kernel: string;
  old: LineSide | null;
  new: LineSide | null;
  time_ns: Change;
  estimated: boolean;
};

export type LineSide = { file: string; line: number; text: string; share: number | null; executions: number | null };

export type LoaderRow = { path: string; entrance: string };

export type MachineCode = {
  target: string;
  work_items: number | null;
  is_measured: boolean;
  instructions: Array<Instruction>;
  lines: Array<InstructionMix>;
  loops: Array<InstructionMix>;
};

export type Marked<T> = { value: T | null } & (
  | { basis: "measured" }
  | { basis: "sampled" }
  | { basis: "estimated"; error: number | null }
  | { basis: "unknown"; reason: string }
);

export type MarkedRangeRow = {
  name: string;
  group: string | null;
  depth: number;
  count: number;
  total_ns: number;
  calls: number;
  dispatches: number;
  kernel_ns: number;
  transfer_ns: number;
  kernels: Array<RangeKernel>;
};

export type Memory = {
  peak_bytes: number | null;
  peak_ns: number | null;
  at_peak: Array<ShareRow>;
  leaked_bytes: number | null;
  held_at_end_bytes: number | null;
  leaks: Array<LeakRow> | null;
  allocations: number;
  allocated_bytes: number;
  unsized_count: number;
  never_used: Amount | null;
  churn: Amount | null;
  contexts: Array<ContextRow>;
  reasons: Array<string>;
};

export type MemoryChange = {
  before_bytes: number;
  after_bytes: number;
  added_bytes: number;
  removed_bytes: number;
  transient: number;
};

export type MemoryFigures = {
  peak_bytes: Marked<number>;
  leaked_bytes: Marked<number>;
  held_at_end_bytes: Marked<number>;
  allocations: Marked<number>;
  allocated_bytes: Marked<number>;
};

export type MemoryListing = {
  schema: number;
  end_ns: number;
  curve: Array<Point>;
  selected: number;
  selected_bytes: number | null;
  change: MemoryChange | null;
  objects: Array<BlockRow>;
  peak_bytes: number | null;
  peak_ns: number | null;
  at_peak: Array<ShareRow>;
  leaked_bytes: number | null;
  held_at_end_bytes: number | null;
  leaks: Array<LeakRow> | null;
  allocations: number;
  allocated_bytes: number;
  unsized_count: number;
  never_used: Amount | null;
  churn: Amount | null;
  contexts: Array<ContextRow>;
  reasons: Array<string>;
};

export type Metric = { key: string; name: string; heading: string; unit: MetricUnit; meaning: string };

export type MetricUnit = "count" | "bytes" | "bytes_per_second" | "nanoseconds" | "share" | "ratio";

export type Moment = { count: number; min_ns: number; max_ns: number; start_ns: number; call: number };

export type NearMiss = { text: string; gain: number; error: number };

export type Occupancy = {
  group_size: number | null;
  occupancy: number | null;
  at_most: number | null;
  limited_by: Limiter | null;
  other_group_sizes: Array<Alternative>;
  reasons: Array<string>;
  vector_registers: number | null;
  scalar_registers: number | null;
  spill_bytes: number | null;
  local_bytes: number | null;
  private_bytes: number | null;
  wave_size: number | null;
};

export type OldAndNew = { old: Marked<number>; new: Marked<number> };

export type Origin = "source" | "binary" | "il" | "built-in" | "linked" | "unknown";

export type Outlier = {
  number: number;
  start_ns: number;
  duration_ns: number;
  differences: Array<IterationDifference>;
};

export type Overhead = {
  estimated: boolean;
  total_ns: number;
  calls_ns: number;
  timing_ns: number;
  capture_ns: number;
  stacks_ns: number;
  share: number;
  slowdown: number | null;
  slowdown_measured: boolean;
  slowdown_is_lower_bound: boolean;
  calibrated: boolean;
  added_ns: number;
};

export type OverheadFigures = {
  total_ns: Marked<number>;
  calls_ns: Marked<number>;
  timing_ns: Marked<number>;
  capture_ns: Marked<number>;
  stacks_ns: Marked<number>;
  share: Marked<number>;
  slowdown: Marked<number>;
};

export type PartRow = { part: CpuPart; cpu_ns: number; share: number; functions: Array<FunctionRow> };

export type Parts = Record<string, number>;

export type PathKernelRow = { name: string; display_name: string; build: string | null; total_ns: number };

export type PathSegments = { legs: Array<Segment>; complete: boolean };

export type Peers = { dispatches: number; min_ns: number; mean_ns: number; max_ns: number; share: number };

export type Place = {
  call: string | null;
  first_ns: number | null;
  site: Site | null;
  site_inferred: boolean;
  kernel: string | null;
  display_name: string | null;
  build: string | null;
  device: string | null;
  file: string | null;
  line: number | null;
};

export type Point = { ns: number; live_bytes: number; peak_bytes: number };

export type Problem = { code: string; severity: Severity; message: string; evidence: Array<string>; fix: string };

export type ProcessFigures = { calls: Marked<number> };

export type ProcessName = { rank: number | null; pid: number; command: Array<string> };

export type ProcessRow = {
  rank: number | null;
  pid: number;
  parent_pid: number | null;
  command: Array<string>;
  calls: number;
  loaders: Array<LoaderRow>;
};

export type Profile = { kernels: Array<KernelLines>; hotspots: Array<Hotspot>; problems: Array<Problem> };

export type Question =
  | { ask: "summary" }
  | { ask: "profile" }
  | { ask: "source"; build: string }
  | { ask: "slices"; tracks: Array<number>; from_ns: number; to_ns: number; pixel_ns: number }
  | { ask: "range"; from_ns: number; to_ns: number }
  | ({ ask: "find" } & Search)
  | { ask: "durations"; label: number }
  | { ask: "call"; call: number }
  | ({ ask: "calls" } & CallsWanted)
  | { ask: "memory"; at_ns: number | null; until_ns: number | null }
  | { ask: "route"; from_ns: number }
  | { ask: "comparison" }
  | { ask: "process_range"; process: number; from_ns: number; to_ns: number }
  | { ask: "enqueued"; process: number; thread: number; from_ns: number; to_ns: number }
  | { ask: "context"; call: number }
  | { ask: "device_stacks" };

export type RangeKernel = { name: string; display_name: string; count: number; total_ns: number };

export type RangeRow = { label: number; count: number; total_ns: number };

export type RankRow = {
  rank: number;
  host: string;
  exit_code: number | null;
  signal: number | null;
  start_ns: number;
  end_ns: number | null;
  calls: number;
  dispatches: number;
  kernel_ns: number;
  transfer_ns: number;
  blocked_ns: number;
};

export type Region = {
  function: string;
  file: string;
  first_line: number;
  last_line: number;
  self_share: BareCost;
  vector_bits: number | null;
  share: BareCost;
  time_ns: BareCost;
  cycles: BareCost;
  samples: number;
};

export type Replay = {
  replay_ns: number;
  cold_caches: boolean;
  sampled_ns: number | null;
  output_matches: boolean | null;
  launches: number;
  global: Array<number>;
  local: Array<number> | null;
  original_ns: number | null;
  peers: Peers | null;
};

export type Report = {
  schema: number;
  run: RunRow;
  totals: WithFigures<Totals, TotalsFigures>;
  limit: LimitRow | null;
  iterations: WithFigures<Iterations, IterationFigures> | null;
  typical_iteration_figures: TypicalFigures | null;
  wall_figures: WallFigures;
  wall_parts: Array<WallPart>;
  overhead: WithFigures<Overhead, OverheadFigures> | null;
  processes: Array<WithFigures<ProcessRow, ProcessFigures>>;
  cluster: Cluster | null;
  ranges: Array<WithFigures<MarkedRangeRow, GroupFigures>>;
  devices: Array<WithFigures<DeviceRow, DeviceFigures>>;
  kernels: Array<WithFigures<KernelRow, KernelFigures>>;
  transfers: Array<WithFigures<TransferRow, TransferFigures>>;
  builds: Array<BuildRow>;
  calls: Array<CallRow>;
  failed_calls: Array<FailedCallRow>;
  call_sites: Array<WithFigures<SiteRow, SiteFigures>>;
  host_lines: Array<WithFigures<HostLineRow, SiteFigures>>;
  hotspots: Array<WithFigures<PartRow, CpuFigures>>;
  memory: WithFigures<Memory, MemoryFigures>;
  critical_path: CriticalPath;
  idle: Idle;
  advice: Array<WithFigures<Finding, FindingFigures>>;
  problems: Array<Problem>;
  figures: SectionBases;
};

export type Roofline = {
  bound: Bound;
  operations_per_byte: number | null;
  operations_per_second: number;
  bytes_per_second: number;
  peak_operations_per_second: number;
  peak_bytes_per_second: number;
  compute_share: number;
  memory_share: number;
};

export type RooflineFigures = {
  compute_share: Marked<number>;
  memory_share: Marked<number>;
  operations_per_second: Marked<number>;
  bytes_per_second: Marked<number>;
  operations_per_byte: Marked<number>;
};

export type RowFigures = { typical: OldAndNew; total: OldAndNew };

export type RowSide = {
  count: number;
  total_ns: number | null;
  bytes: number | null;
  builds: Array<string>;
  devices: Array<string>;
};

export type Rule =
  | "failed-call"
  | "leak"
  | "redundant-sync"
  | "blocking-transfer"
  | "polling"
  | "small-transfers"
  | "transfer-overlap"
  | "pinned-memory"
  | "misplaced-buffer"
  | "repeated-build"
  | "allocation-churn"
  | "launch-bound"
  | "work-group-size"
  | "low-parallelism"
  | "low-occupancy"
  | "spills"
  | "uncoalesced-access"
  | "divergence"
  | "double-precision"
  | "deprecated-call"
  | "redundant-transfer"
  | "compile-time"
  | "unused-build"
  | "object-churn"
  | "slow-builtin";

export type RunRow = {
  command: Array<string>;
  exit_code: number | null;
  signal: number | null;
  killed_by: string | null;
  processes: number;
  host: string;
  working_directory: string;
  recorder: string;
  has_lines: boolean;
  is_excerpt: boolean;
  sampled_stacks: boolean;
  imported: Coverage | null;
};

export type Saving = {
  what: SavingKind;
  file: string;
  first_line: number;
  last_line: number;
  text: string;
  count: number;
  share: number | null;
  error: number | null;
  time_ns: number | null;
  is_slower: boolean;
  reason: string | null;
  is_needless: boolean;
  overlaps: Array<SavingOverlap>;
};

export type SavingKind = "loop" | "call" | "atomics" | "coalesced" | "cached";

export type SavingOverlap = { with: number; share: number };

export type Search = { labels: Array<number>; troubled: boolean; past: [number, number] | null; backwards: boolean };

export type SectionBases = { wall: Basis; critical_path: Basis; idle: Basis };

export type Segment = { start_ns: number; end_ns: number; part: string };

export type Severity = "error" | "warning" | "note";

export type ShareRow = { kind: BlockKind; count: number; bytes: number; creator: Place };

export type Side = { name: string; command: Array<string>; reruns: number; problems: Array<Problem> };

export type Site = {
  file: string | null;
  line: number | null;
  function: string | null;
  module: string;
  address: number;
};

export type SiteFigures = {
  count: Marked<number>;
  total_ns: Marked<number>;
  waiting_ns: Marked<number>;
  device_ns: Marked<number>;
  bytes: Marked<number>;
};

export type SiteRow = {
  name: string;
  kernel: string | null;
  display_name: string | null;
  file: string | null;
  line: number | null;
  function: string | null;
  module: string;
  address: number;
  count: number;
  errors: number;
  total_ns: number | null;
  device_ns: number | null;
  waiting_ns: number | null;
  bytes: number | null;
  stacks: number;
  estimated: boolean;
};

export type SizeRow = {
  local_argument_bytes: number;
  count: number;
  total_ns: number | null;
  global: Array<number>;
  local: Array<number> | null;
};

export type Slice =
  | [start: number, end: number, count: number, busy: number, state: number, label: number, call: number]
  | [start: number, end: number, value: number];

export type Source = { build: string; files: Array<[string | null, string]> };

export type SourceLine = { file: string; line: number };

export type StackFrame = { label: string; file: string | null; is_site: boolean; text: string | null };

export type StackTime = { path: Array<string>; ns: number };

export type Stall = { reason: string; meaning: string; share: number };

export type Summary = {
  name: string;
  report: Report;
  catalog: Catalog;
  meanings: { [key in string]: string };
  tunings: Array<Tuning>;
};

export type TimesRecord = {
  queued_ns: number | null;
  submit_ns: number | null;
  start_ns: number | null;
  end_ns: number | null;
};

export type Totals = {
  calls: number;
  commands: number;
  dispatches: number;
  kernel_ns: number;
  busy_ns: number;
  untimed: number;
  estimated: boolean;
  kernel_error_ns: number | null;
};

export type TotalsFigures = { calls: Marked<number>; kernel_ns: Marked<number>; busy_ns: Marked<number> };

export type TraceState = {
  edition: number;
  recording: number;
  is_live: boolean;
  follows_another: boolean;
  failure: string | null;
};

export type Track = { lanes: number; spans: number; displaced: number } & (
  | { kind: "ranges"; process: number; thread: number }
  | { kind: "thread"; process: number; thread: number }
  | { kind: "queue"; process: number; queue: number; number: number; device: string; out_of_order: boolean }
  | { kind: "counter"; name: string; unit: Unit; peak: number }
  | { kind: "unfinished"; process: number; count: number }
  | { kind: "iterations"; stride: number }
);

export type TransferFigures = { total_ns: Marked<number> };

export type TransferRow = {
  kind: string;
  count: number;
  bytes: number | null;
  unsized_count: number;
  total_ns: number | null;
  estimated: boolean;
  unestimated: number;
  bytes_per_second: number | null;
};

export type Trips = {
  entries: number;
  iterations: number;
  mean_trips: number | null;
  max_trips: number;
  divergence: number | null;
};

export type TunedChange = { text: string; gain: number | null; assumes: string | null; host: string | null };

export type Tuning = {
  name: string;
  build: string | null;
  device: string | null;
  dispatch: number;
  tried: number;
  speedup: number;
  error: number | null;
  is_confirmed: boolean;
  changes: Array<TunedChange>;
  near_misses: Array<NearMiss>;
  patch: string | null;
  problems: Array<Problem>;
};

export type TypicalFigures = { kernels_ns: Marked<number>; transfers_ns: Marked<number>; idle_ns: Marked<number> };

export type TypicalIteration = {
  total_ns: number;
  kernels_ns: number;
  transfers_ns: number;
  idle_ns: number;
  recording_ns: number;
  waiting_ns: number;
  enqueues_ns: number;
  calls_ns: number;
};

export type Unit = "bytes" | "bytes_per_second" | "count" | "ns" | "ratio" | "share";

export type Unplaced = { symbol: string; share: BareCost; time_ns: BareCost; cycles: BareCost; samples: number };

export type Verdict = "worse" | "better" | "same" | "added" | "removed" | "unknown";

export type WallFigures = {
  total_ns: Marked<number>;
  kernels_ns: Marked<number>;
  transfers_ns: Marked<number>;
  builds_ns: Marked<number>;
  waiting_ns: Marked<number>;
  idle_ns: Marked<number>;
  paused_ns: Marked<number>;
};

export type WallPart = { name: string; ns: Marked<number>; meaning: string };

export type Work = {
  operations: number;
  float_operations: number;
  double_operations: number;
  global_bytes: number;
  memory_bytes: number;
  arithmetic_ns: number;
  peak_operations_per_second: number;
  peak_bytes_per_second: number;
  launch_ns: number;
};

export const METRICS: Array<Metric> = [
  {
    key: "dram_bytes_per_second",
    name: "DRAM bandwidth",
    heading: "DRAM",
    unit: "bytes_per_second",
    meaning: "The rate at which the device's memory was read and written.",
  },
  {
    key: "dram_read_bytes",
    name: "DRAM read",
    heading: "read",
    unit: "bytes",
    meaning: "The bytes read from the device's memory.",
  },
  {
    key: "dram_write_bytes",
    name: "DRAM written",
    heading: "written",
    unit: "bytes",
    meaning: "The bytes written to the device's memory.",
  },
  {
    key: "cpu_ns",
    name: "CPU time",
    heading: "CPU time",
    unit: "nanoseconds",
    meaning: "The CPU time of all of the program's threads.",
  },
  {
    key: "cores_busy",
    name: "Cores busy",
    heading: "cores busy",
    unit: "ratio",
    meaning: "The CPU time divided by the dispatch's duration.",
  },
  {
    key: "instructions",
    name: "Instructions",
    heading: "instructions",
    unit: "count",
    meaning: "The instructions executed in the whole dispatch.",
  },
  {
    key: "busy_share",
    name: "Busy",
    heading: "busy",
    unit: "share",
    meaning: "The share of the time in which compute units had work.",
  },
  {
    key: "achieved_occupancy",
    name: "Achieved occupancy",
    heading: "occupied",
    unit: "share",
    meaning: "The share of the wave slots that were in use while compute units had work.",
  },
  {
    key: "l1_hit_rate",
    name: "L1 hit rate",
    heading: "L1 hits",
    unit: "share",
    meaning: "The share of look-ups that hit in the L1 cache.",
  },
  {
    key: "l2_hit_rate",
    name: "L2 hit rate",
    heading: "L2 hits",
    unit: "share",
    meaning: "The share of look-ups that hit in the L2 cache.",
  },
  {
    key: "cycles",
    name: "Cycles",
    heading: "cycles",
    unit: "count",
    meaning: "The CPU cycles of all of the program's threads.",
  },
  {
    key: "cache_misses",
    name: "Cache misses",
    heading: "cache misses",
    unit: "count",
    meaning: "The misses in the CPU's last-level cache.",
  },
  {
    key: "page_faults",
    name: "Page faults",
    heading: "faults",
    unit: "count",
    meaning: "The page faults of all of the program's threads.",
  },
  {
    key: "operations",
    name: "Operations",
    heading: "operations",
    unit: "count",
    meaning: "The operations in the source, less those that a compiler would fold or hoist.",
  },
  {
    key: "float_operations",
    name: "Float operations",
    heading: "float operations",
    unit: "count",
    meaning: "The floating-point operations of either precision. A multiply-add is two.",
  },
  {
    key: "global_bytes",
    name: "Global memory accessed",
    heading: "global",
    unit: "bytes",
    meaning: "The bytes of global memory that the source reads and writes.",
  },
];
