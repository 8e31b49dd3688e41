// The cards of figures: blockers, the thread pool, the heap, and the rest of an incident's evidence.

import { barList, card, factList, html, note, shareBar } from './elements.js';
import { count, duration, figure, mebibytes, percent, placeText, requestText, spaced } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { Evidence, Heap, Incident, Jobs } from './messages.js' */

const KINDS_OF_JOBS_SHOWN = 12;
const LEAST_BYTES_SHOWN = 2 ** 16;

/** @type {(incident: Incident) => Child} */
export function blameCard({ blame, kind }) {
  if (blame.length < 2) return null;
  const rows = blame.map(({ share, seconds, cause, culprit, call, request }, index) => ({
    figure: kind === 'stall' ? `${percent(share)}, ${duration(seconds * 1000)}` : percent(share),
    share,
    paint: index === 0 ? 'culprit' : 'own',
    what: [
      culprit && html('code', {}, placeText(culprit)),
      html(
        'small',
        {},
        [kind === 'stall' && spaced(cause), call && `in ${call}`, request && `for ${requestText(request)}`]
          .filter(Boolean)
          .join(', '),
      ),
    ],
  }));
  return card(kind === 'stall' ? 'Blockers' : 'Who submitted the jobs', null, barList(rows));
}

/** @type {(jobs: Jobs[], threads: number | undefined, wait: [name: string, seconds: number | undefined]) => Child} */
export function poolCard(jobs, threads, [waitName, wait]) {
  if (jobs.length === 0 && wait === undefined) return null;
  const whole = jobs.reduce((sum, { thread_seconds }) => sum + thread_seconds, 0);
  const rows = [...jobs]
    .sort((one, other) => other.thread_seconds - one.thread_seconds)
    .slice(0, KINDS_OF_JOBS_SHOWN)
    .map(({ kind, running, queued, thread_seconds, longest_wait_seconds: longest }) => ({
      figure: duration(thread_seconds * 1000),
      share: whole > 0 ? thread_seconds / whole : 0,
      what: [
        html('code', {}, kind),
        longest !== undefined &&
          html(
            'small',
            {},
            `up to ${figure(running)} running and ${figure(queued)} queued, longest wait ${duration(longest * 1000)}`,
          ),
      ],
    }));
  return card(
    'Thread pool',
    null,
    factList([
      ['Threads', threads !== undefined && figure(threads)],
      [waitName, wait !== undefined && duration(wait * 1000)],
    ]),
    rows.length > 0 && barList(rows),
    rows.length > 0 && note('Each figure is the time for which jobs of that kind held a thread.'),
  );
}

/** @param {Heap} heap */
function heapBar({ used_bytes, live_bytes, limit_bytes, live_limit_bytes = limit_bytes }) {
  const [used, limit] = [Number(used_bytes), Number(live_limit_bytes)];
  const live = Math.min(Number(live_bytes ?? 0), used);
  const whole = Math.max(used, limit);
  /** @type {[string, number, string][]} */
  const parts = [
    ['phase-poll', live, `${mebibytes(live)} alive at the last full collection`],
    ['plain', used - live, `${mebibytes(used - live)} ${live > 0 ? 'more ' : ''}in use`],
    ['runtime', whole - used, `${mebibytes(limit)} allowed`],
  ];
  return shareBar(
    parts
      .filter(([name, bytes]) => bytes >= LEAST_BYTES_SHOWN || name === 'runtime')
      .map(([name, bytes, text]) => [name, bytes / whole, text]),
  );
}

/** @type {(heap: Heap | undefined, growth?: number, collections?: string) => Child} */
export const heapCard = (heap, growth, collections) =>
  heap &&
  card(
    'Heap',
    null,
    heapBar(heap),
    factList([
      ['Growing by', growth !== undefined && `${mebibytes(growth)} a second`],
      ['Outside the heap', `${mebibytes(Number(heap.external_bytes))} in buffers and the like`],
      ['Collections', collections],
    ]),
  );

/** @param {Evidence} evidence */
function threadBar({ on_cpu_seconds, asleep_seconds, waiting_for_core_seconds, stopped_seconds, system_call }) {
  /** @type {[string, string, number | undefined][]} */
  const states = [
    ['own', 'on the CPU', on_cpu_seconds],
    ['dependency', system_call ? `asleep in ${system_call}` : 'asleep', asleep_seconds],
    ['phase-close', 'waiting for a core', waiting_for_core_seconds],
    ['runtime', 'stopped', stopped_seconds],
  ];
  const seen = states.flatMap(([name, text, seconds]) =>
    seconds ? [{ name, seconds, text: `${text}, ${duration(seconds * 1000)}` }] : [],
  );
  const all = seen.reduce((sum, { seconds }) => sum + seconds, 0);
  return all > 0 && shareBar(seen.map(({ name, seconds, text }) => [name, seconds / all, text]));
}

/** @type {(figures: Record<string, number>, least: number, write: (value: number) => string) => string} */
const listed = (figures, least, write) =>
  Object.entries(figures)
    .filter(([, value]) => value >= least)
    .sort((one, other) => other[1] - one[1])
    .map(([name, value]) => `${name} ${write(value)}`)
    .join(', ');

/** @param {Incident} incident */
export function evidenceCard(incident) {
  const { evidence, request, culprit } = incident;
  const repeats = Number(incident.repeats);
  return card(
    'Evidence',
    null,
    factList([
      ['Culprit', culprit && html('code', {}, placeText(culprit))],
      ['Request', request && html('code', {}, requestText(request))],
      ['traceparent', request?.traceparent && html('code', {}, request.traceparent)],
      ['Its thread was', evidence && threadBar(evidence)],
      ['In GC', evidence?.gc_seconds !== undefined && duration(evidence.gc_seconds * 1000)],
      ['Heap', incident.cause !== 'out_of_memory' && evidence?.heap && heapBar(evidence.heap)],
      ['Phases', listed(incident.phase_seconds, 0.001, (seconds) => duration(seconds * 1000))],
      ['Callbacks', incident.callbacks !== undefined && figure(incident.callbacks)],
      ['Queue peaks', listed(evidence?.queue_depths ?? {}, 1, figure)],
      [
        'Repeats',
        repeats > 1 &&
          `${count(repeats, 'incident')} with this ${culprit ? 'blocker' : 'cause'}, ${incident.group_total_is_partial ? 'over ' : ''}${duration(incident.group_total_seconds * 1000)} in all`,
      ],
      ['Incident', `${incident.id}, ${spaced(incident.state)}`],
    ]),
  );
}
