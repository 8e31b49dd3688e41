/** The exports of loopscope.node. */
export interface Addon {
  readonly isMainThread: boolean;
  /** Starts watching this thread's loop. Throws, with the code EEXIST if it is watched already. */
  attach(options: AttachOptions): void;
  /** Must be called directly by `landmark`, a function of that name. `request` is requests.cjs's `serving`. */
  startSampling(landmark: Function, request: unknown[]): void;
  /** Writes the time into `exchange`. */
  readClock(): void;
  /** Begins the callback of the timer described in `exchange`, and writes the time there. */
  timerFires(): void;
  callbackThrew(): void;

  // These exist after `attach`.
  readonly exchange: ArrayBuffer;
  /** The segment's queue gauges: a depth and a peak for each queue. */
  readonly queues: ArrayBuffer;
  /** The segment's running counts of ticks and microtasks. */
  readonly drained: ArrayBuffer;
  readonly seesPhases: boolean;
}

export interface AttachOptions {
  serviceName: string;
  serviceVersion: string;
  nodeVersion: string;
  immediateInfo?: Uint32Array;
  runningCallback?(isTimer: boolean): unknown;
  releaseCallbacks?(immediatesToo: boolean): void;
}
