// Picks the cells that a state keeps. C has put each in its step and under its frame, so this only adds.
import { page } from './data.js';
import { PROCESS_CHOICES, rangeOf, stepBounds, THREAD_CHOICES } from './state.js';

/**
 * @param {State} state
 * @returns {(thread: number, timer: number) => boolean} Whether the menus keep what these have cost.
 */
export function menuFilter({ process, thread, lane, timer }) {
    const { run } = page;
    if (!run) return () => true;
    /** @type {boolean[]} */
    const inside = [];
    run.timers.forEach(({ name, parent }) => inside.push(!timer || name === timer || Boolean(inside[parent])));
    const inLane = new Set(run.lanes[lane - 1]?.threads);
    return (id, place) =>
        (!process || PROCESS_CHOICES[run.threads[id].process] === process) &&
        (thread ? THREAD_CHOICES[id] === thread : !lane || inLane.has(id)) &&
        inside[place];
}

/** @param {State} state Gives the processes that the menus of process and thread leave, or null if neither is set. */
export function chosenProcesses(state) {
    if (!page.run || !(state.process || state.thread)) return null;
    const isKept = menuFilter({ ...state, timer: '' });
    return new Set(page.run.threads.filter((_, id) => isKept(id, 0)).map(({ process }) => process));
}

/**
 * Programs of one label never ran together, so theirs is the highest of their own.
 * @param {Metric} metric
 * @param {State} state
 * @returns {Peak | undefined}
 */
export function chosenPeak({ peaks }, state) {
    const chosen = peaks && chosenProcesses(state);
    if (!chosen) return peaks?.shared[state.lane];
    const largest = [...chosen].reduce((best, id) => (peaks.own_bytes[id] > peaks.own_bytes[best] ? id : best), 0);
    return { step: 0, time_ns: peaks.own_ns[largest], processes: [largest] };
}

/**
 * Calls `visit` with each group that a state keeps, and its cells. They are of the table that has least detail to lose.
 * @param {Metric} metric
 * @param {State} state
 * @param {(table: Table, group: number, first: number, end: number) => void} visit
 * @param {number} [detail] The table, if it must tell steps (0) or threads (1) apart in any case.
 */
export function eachGroup(metric, state, visit, detail = 2) {
    const { run } = page;
    const peak = chosenPeak(metric, state);
    const range = rangeOf(state);
    const needed = range ? 0 : state.process || state.thread || state.lane || state.timer ? 1 : 2;
    const table = metric.tables[Math.min(needed, detail, metric.tables.length - 1)];
    let [from, to] = peak ? [peak.step, peak.step + 1] : [-Infinity, Infinity];
    if (run && range && !peak)
        [from, to] = [range.start_ns, range.end_ns].map((time) => time / run.step_ns - stepBounds(run)[0]);
    const isKept = menuFilter(state);
    const holders = new Set(peak?.processes);
    const { thread, timer, step, size } = table;
    for (let group = 0, first = 0; group < size.length; first += size[group++]) {
        if (step[group] < from || step[group] >= to || !isKept(thread[group], timer[group])) continue;
        if (!peak || holders.has(run?.threads[thread[group]].process ?? 0))
            visit(table, group, first, first + size[group]);
    }
}

/**
 * @param {Metric} metric
 * @param {State} state
 * @param {Float64Array} values By node, from the one before the metric's first.
 */
export function addCosts(metric, state, values) {
    eachGroup(metric, state, (table, _, first, end) => addCells(table, first, end, values));
}

/**
 * @param {Table} table
 * @param {number} first
 * @param {number} end
 * @param {Float64Array} sums By node.
 */
function addCells({ nodes, values }, first, end, sums) {
    for (let cell = first; cell < end; cell++) sums[nodes[cell]] += values[cell];
}

/**
 * @param {Table} table
 * @param {number} first
 * @param {number} end
 * @param {Uint8Array | null} kept By node.
 */
export function sumCells({ nodes, values }, first, end, kept) {
    let sum = 0;
    for (let cell = first; cell < end; cell++) sum += values[cell] * (kept ? kept[nodes[cell]] : 1);
    return sum;
}

/**
 * @param {Run} run
 * @param {Table} table
 * @param {number} group
 * @returns {Span}
 */
export function groupSpan(run, { step, early_ns, length_ns }, group) {
    const start_ns = (stepBounds(run)[0] + step[group]) * run.step_ns - early_ns[group];
    return { start_ns, end_ns: start_ns + length_ns[group] };
}
