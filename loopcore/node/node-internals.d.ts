/** What the probe uses of lib/internal/timers.js, linkedlist.js and process/task_queues.js. */
export interface Scheduler {
  lists: LinkedLists;
  timerListMap: Record<string, TimerList>;
  immediateQueue: ImmediateQueue;
  immediateInfo: Uint32Array;
  tickQueue: TickQueue;
  /** What Node passes to setImmediate once an 'uncaughtException' handler has returned. */
  afterUncaught: unknown;
  /** Holds how many timers keep the loop alive. Each of them has this key set. */
  referencedTimers: Int32Array;
  kRefed: symbol;
  /** Whether an async hook is given each new resource. */
  initHooksExist(): boolean;
}

export interface Linked {
  _idleNext: Linked | null;
  _idlePrev: Linked | null;
}

export interface TimerList extends Linked {
  msecs: number;
}

export interface Timer extends Linked {
  _idleStart: number;
  _idleTimeout: number;
  _onTimeout: unknown;
  _repeat: number | null;
  _destroyed: boolean;
}

export interface LinkedLists {
  append: (list: TimerList, timer: Timer) => void;
  remove: (timer: Timer) => void;
  peek: (list: TimerList) => Timer | null;
}

export interface Immediate {
  _idleNext: Immediate | null;
  _onImmediate: unknown;
}

export interface ImmediateQueue {
  head: Immediate | null;
  tail: Immediate | null;
  append(immediate: Immediate): void;
  remove(immediate: Immediate): void;
}

export interface TickQueue {
  push(tick: object): void;
  shift(): object | null;
}
