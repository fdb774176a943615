// What the timeline charts: costs and memory sizes, as one height for each column of pixels.
import { chosenProcesses, eachGroup, groupSpan, sumCells } from './costs.js';
import { page } from './data.js';
import { treeOf } from './figures.js';
import { matchStacks } from './stacks.js';
import { NO_RANGE } from './state.js';
import { amount } from './units.js';

/** Mapped or pool memory gets a lane once it passes this share of the resident size. */
const SLIGHT_SHARE = 0.01;

/**
 * Calls `visit` with each column that a span touches, and the part of the column that it covers.
 * @param {Run} run
 * @param {Span} span
 * @param {number} width
 * @param {(column: number, part: number) => void} visit
 */
function eachColumn({ begin_ns, end_ns }, span, width, visit) {
    const scale = width / (end_ns - begin_ns);
    const from = (span.start_ns - begin_ns) * scale;
    const to = (span.end_ns - begin_ns) * scale;
    for (let column = Math.max(0, Math.floor(from)); column < Math.min(to, width); column++)
        visit(column, Math.min(to, column + 1) - Math.max(from, column));
}

/** @typedef {Span & { thread: number, all: number, matched: number }} Stretch A thread's cost in a span. */

/**
 * One for each thread and step: by thread, and the latest first.
 * @param {Run} run
 * @param {Metric} metric
 * @param {State} state
 * @param {Uint8Array | null} matched By node.
 */
function stretchesOf(run, metric, state, matched) {
    /** @type {Map<number, Stretch>} */
    const found = new Map();
    /** @type {Parameters<typeof eachGroup>[2]} */
    const add = (table, group, first, end) => {
        const thread = table.thread[group];
        const key = table.step[group] * run.threads.length + thread;
        const { start_ns, end_ns } = groupSpan(run, table, group);
        const stretch = found.get(key) ?? { start_ns, end_ns, thread, all: 0, matched: 0 };
        found.set(key, stretch);
        stretch.all += sumCells(table, first, end, null);
        if (matched) stretch.matched += sumCells(table, first, end, matched);
    };
    eachGroup(metric, { ...state, ...NO_RANGE }, add, 0);
    return [...found.values()].sort((a, b) => a.thread - b.thread || b.end_ns - a.end_ns);
}

/**
 * Time is recorded when a sample is taken or a wait ends, so what does not fit in its slice was spent before it.
 * @param {Run} run
 * @param {Stretch[]} stretches
 */
function moveSurplusBack({ threads, end_ns }, stretches) {
    stretches.forEach((stretch, index) => {
        if (!threads[stretch.thread].label) return; // It stands for any number of threads.
        stretch.end_ns = Math.min(stretch.end_ns, end_ns);
        const later = stretches[index - 1];
        if (later?.thread === stretch.thread) stretch.end_ns = Math.min(stretch.end_ns, later.start_ns);
        stretch.start_ns = Math.min(stretch.start_ns, stretch.end_ns - stretch.all);
    });
}

/**
 * @param {Run} run
 * @param {Stretch[]} stretches
 * @param {'all' | 'matched'} cost
 * @param {number} width
 * @returns {Float64Array} The cost per second.
 */
function rates(run, stretches, cost, width) {
    const heights = new Float64Array(width);
    for (const stretch of stretches) {
        if (stretch.end_ns <= stretch.start_ns) continue;
        const rate = (stretch[cost] * 1e9) / (stretch.end_ns - stretch.start_ns);
        eachColumn(run, stretch, width, (column, part) => (heights[column] += rate * part));
    }
    return heights;
}

/**
 * @param {Run} run
 * @param {Metric} metric
 * @param {Figures} figures
 * @param {number} width
 * @returns {Lane}
 */
function costLane(run, metric, { state, matches, keptNodes, metric: chosen }, width) {
    const matched = metric === chosen ? keptNodes : matches && matchStacks(treeOf(metric), matches);
    const stretches = stretchesOf(run, metric, state, matched);
    const isCpu = metric.name === 'time';
    if (metric.by_slice ? metric.unit === 'nanoseconds' : isCpu) moveSurplusBack(run, stretches);
    const heights = rates(run, stretches, 'all', width);
    return {
        label: isCpu ? 'CPU' : metric.title,
        colour: isCpu ? 'lane-cpu' : 'lane-cost',
        heights,
        matched: matches && rates(run, stretches, 'matched', width),
        describe: (column) =>
            isCpu ? `${(heights[column] / 1e9).toFixed(2)} cores` : `${amount(metric.unit, heights[column])}/s`,
    };
}

/**
 * Sizes are maxima, which cannot be added: with several processes these are the largest one's.
 * @param {Run} run
 * @param {Set<number> | null} chosen Processes.
 * @param {number} width
 * @returns {Lane[]}
 */
function memoryLanes(run, chosen, width) {
    const { process, start_ns, end_ns, bytes } = run.sizes;
    const whose = !chosen && run.processes.length > 2 ? ' (largest)' : '';
    const slight = bytes.resident.reduce((most, size) => Math.max(most, size), 0) * SLIGHT_SHARE;
    const shown = Object.entries(bytes).filter(([kind, sizes]) =>
        sizes.some((size) => size > (kind === 'heap' ? 0 : slight)),
    );
    return shown.map(([kind, sizes]) => {
        const heights = new Float64Array(width);
        sizes.forEach((size, i) => {
            if (chosen && !chosen.has(process[i])) return;
            const span = { start_ns: start_ns[i], end_ns: end_ns[i] };
            eachColumn(run, span, width, (column) => (heights[column] = Math.max(heights[column], size)));
        });
        return {
            label: kind + whose,
            colour: kind === 'resident' ? 'lane-resident' : 'lane-heap',
            heights,
            matched: null,
            describe: (column) => amount('bytes', heights[column]),
        };
    });
}

/**
 * CPU time if it was recorded, the chosen metric if it is spent over time, and memory.
 * @param {Run} run
 * @param {Figures} figures
 * @param {number} width
 */
export function makeLanes(run, figures, width) {
    const { metric, state } = figures;
    const isSpent = !metric.peaks && !['time', 'live', 'lost'].includes(metric.name);
    const metrics = [...page.metrics.filter(({ name }) => name === 'time'), ...(isSpent ? [metric] : [])];
    return [
        ...metrics.map((each) => costLane(run, each, figures, width)),
        ...memoryLanes(run, chosenProcesses(state), width),
    ];
}
