// The parts of proto/loopscope/v1 that the page reads, as protobuf's JSON has them.

interface Labelled {
  service_name: string;
  process: number;
  loop: string;
}

interface Place {
  function: string;
  file: string;
  line: number;
  module?: string;
  offset?: string;
  definition?: string;
  is_own?: boolean;
}

interface Stack {
  frames: Place[];
  samples: number;
  seconds: number;
}

interface Work extends Place {
  kind: string;
  phase: string;
  duration_seconds: number;
  callbacks: number;
}

interface LoopEvent {
  start_time: string;
  work: Work;
}

interface QueueHistory {
  queue: string;
  offsets_seconds: number[];
  depths: number[];
}

interface Timeline extends Labelled {
  start_time: string;
  duration_seconds: number;
  events: LoopEvent[];
  unfinished: LoopEvent[];
  shortest_seconds: number;
  queues: QueueHistory[];
}

interface LateTimer extends Labelled {
  due_time: string;
  delay_seconds?: number;
  lateness_seconds: number;
  callback?: Place;
  delayed_by?: Work;
  summary: string;
}

interface Evidence {
  on_cpu_seconds?: number;
  asleep_seconds?: number;
  waiting_for_core_seconds?: number;
  stopped_seconds?: number;
  gc_seconds?: number;
  longest_wait_seconds?: number;
  system_call: string;
  queue_depths: Record<string, number>;
}

interface Incident extends Labelled {
  id: string;
  service_version: string;
  pid: number;
  host: string;
  kind: string;
  state: string;
  start_time: string;
  duration_seconds: number;
  cause: string;
  phase: string;
  phase_seconds: Record<string, number>;
  callbacks?: number;
  summary: string;
  advice: string;
  culprit?: Place;
  evidence?: Evidence;
  stacks: Stack[];
  other_stacks_seconds: number;
  request?: { method: string; path: string; traceparent: string };
  late_timers: LateTimer[];
  events_before: LoopEvent[];
  repeats: string;
  timeline?: Timeline;
}

interface Loop extends Labelled {
  pid: number;
  attach_time: string;
  uptime_seconds: number;
  utilization: number;
  stall_duration?: { sum_seconds: number };
  busy_seconds: number;
  phases: { phase: string; busy_seconds: number }[];
}

interface RunReport {
  loops: Loop[];
  late_timers: LateTimer[];
  incidents: Incident[];
  timelines: Timeline[];
  omitted_loops: number;
  omitted_incidents: number;
}

interface Profile extends Labelled {
  samples: number;
  seconds: number;
  stacks: Stack[];
  culprit?: Place;
  summary: string;
}
