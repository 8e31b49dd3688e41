// The API's messages as protobuf's JSON has them. scripts/lint generates the types that these are made from.
import type { BusyProfile__Output } from '../../.tools/proto-types/loopscope/v1/BusyProfile';
import type { Event__Output } from '../../.tools/proto-types/loopscope/v1/Event';
import type { Findings__Output } from '../../.tools/proto-types/loopscope/v1/Findings';
import type { Frame__Output } from '../../.tools/proto-types/loopscope/v1/Frame';
import type { Incident__Output } from '../../.tools/proto-types/loopscope/v1/Incident';
import type { Profile__Output } from '../../.tools/proto-types/loopscope/v1/Profile';
import type { RunReport__Output } from '../../.tools/proto-types/loopscope/v1/RunReport';

type Value<T> = T extends { nanos: number }
  ? string
  : T extends (infer Item)[]
    ? Value<Item>[]
    : T extends object
      ? Json<T>
      : T;
/** The generated types have null for an absent message. Times are always there, and so are three parts. */
type Json<T> = {
  [Key in keyof T]: Key extends `${string}_time` | 'work' | 'worst' | 'run'
    ? Value<NonNullable<T[Key]>>
    : Value<NonNullable<T[Key]>> | (null extends T[Key] ? undefined : never);
};

export type BusyProfile = Json<BusyProfile__Output>;
export type Findings = Json<Findings__Output>;
export type Incident = Json<Incident__Output>;
export type LoopEvent = Json<Event__Output>;
export type Profile = Json<Profile__Output>;
export type RunReport = Json<RunReport__Output>;

export type Evidence = NonNullable<Incident['evidence']>;
export type Finding = Findings['findings'][0];
export type Heap = NonNullable<Evidence['heap']>;
export type Jobs = Evidence['jobs'][0];
export type LateTimer = Incident['late_timers'][0];
export type Loop = RunReport['loops'][0];
export type Occurrence = Finding['occurrences'][0];
export type QueueHistory = Timeline['queues'][0];
export type Request = NonNullable<Incident['request']>;
export type Stack = Incident['stacks'][0];
export type Timeline = RunReport['timelines'][0];
export type Work = LoopEvent['work'];

export type Labelled = Pick<Incident, 'service_name' | 'process' | 'loop'>;
export type Place = Pick<Work, 'function' | 'file' | 'line'> & Partial<Json<Frame__Output>>;
