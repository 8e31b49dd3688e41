/** The exports of loopscope.node. */
export interface Addon {
  readonly isMainThread: boolean;
  /** Into the arrays of `Shared`. addon.cc lists them. */
  readonly indices: Readonly<Record<string, number>>;
  /** V8's private symbols. A program cannot see what is kept under them, and no Proxy or setter hears of it. */
  readonly armingTime: symbol;
  readonly firstUrl: symbol;
  /** Starts watching this thread's loop. Throws, with the code EEXIST if it is watched already. */
  attach(options: AttachOptions): void;
  /** Must be called directly by `landmark`, a function of that name. */
  startSampling(landmark: Function): void;
  /** See PromiseChains::calibrate. */
  tryPromises(trial: object): void;
  /** `tryWait` calls the Atomics.wait that is held, with a timeout in milliseconds. */
  observeParking(tryWait: (timeoutMs: number) => void): void;
  /** The value itself, unless it is a Proxy. Null behind one that is revoked. */
  behindProxies(value: unknown): unknown;
  /** Takes the object that is held to be inspected, and writes its shape into `exchange`. */
  readShape(): void;
  /** The same, and writes the time there too. */
  readShapeAndClock(): void;
  /** Begins the callback of the timer described in `exchange`, and writes the time there. */
  timerFires(): void;
  callbackThrew(): void;
  /** Must be called directly by the subscriber that has just been given a request. */
  checkRequestHandover(): void;

  // These exist after `attach`.
  readonly exchange: ArrayBuffer;
  readonly queues: ArrayBuffer;
  readonly drained: ArrayBuffer;
  readonly seesPhases: boolean;
  /** False if V8's arrays are not as expected. */
  readonly takesHooks: boolean;
}

export interface AttachOptions {
  serviceName: string;
  serviceVersion: string;
  role: string;
  nodeVersion: string;
  immediateInfo?: Uint32Array;
  referencedTimers?: Int32Array;
  held: unknown[];
  dictionary: object;
  runningCallback(): unknown;
  nextImmediate(): void;
}

/** What every hook works with. */
export interface Shared {
  addon: Addon;
  exchange: Float64Array;
  /** See held_values.h. No hook keeps a value of the program's anywhere else. */
  held: any[];
  /** The segment's queue gauges. */
  queues: Int32Array;
  /** Raises that queue's peak too. */
  setDepth(queue: number, depth: number): void;
  unseen: Unseen;
}

/** Ways to read an object that no getter or Proxy can see. */
export interface Unseen {
  /** What is behind any Proxies. */
  targetOf<Value extends object>(value: Value): Value;
  /** The reader gives the object itself if those are its own plain properties, and otherwise a copy of what is. */
  readerOf<Value>(keys: (string | symbol)[], readsClock?: boolean): (value: unknown) => Value;
}
