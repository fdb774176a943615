// What the timeline charts: costs and memory sizes, as one height for each column of pixels.
import { chosenCosts } from './sources.js';
import { matchStacks } from './stacks.js';
import { amount } from './units.js';

/** Mapped or pool memory gets a lane once it passes this share of the resident size. */
const SLIGHT_SHARE = 0.01;

/**
 * Calls `visit` with each column that a span touches, and the part of the column that it covers.
 * @param {Profile} profile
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
 * One for each thread and slice: by thread, and the latest first.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Choice} choice
 * @param {Uint8Array | null} matched By node.
 */
function stretchesOf(profile, metric, choice, matched) {
    /** @type {Map<number, Stretch>} */
    const found = new Map();
    for (const { thread, slice, nodes, values } of chosenCosts(profile, metric, choice)) {
        if (slice === null) continue;
        const key = thread * profile.slices.length + slice;
        const { start_ns, end_ns } = profile.slices[slice];
        const stretch = found.get(key) ?? { start_ns, end_ns, thread, all: 0, matched: 0 };
        found.set(key, stretch);
        for (let i = 0; i < nodes.length; i++) {
            stretch.all += values[i];
            if (matched?.[nodes[i]]) stretch.matched += values[i];
        }
    }
    return [...found.values()].sort((a, b) => a.thread - b.thread || b.end_ns - a.end_ns);
}

/**
 * Time is recorded when a sample is taken or a wait ends, so what does not fit in its slice was spent before it.
 * @param {Profile} profile
 * @param {Stretch[]} stretches
 */
function moveSurplusBack({ threads }, stretches) {
    stretches.forEach((stretch, index) => {
        if (!threads[stretch.thread].tid) return; // It stands for any number of threads.
        const later = stretches[index - 1];
        if (later?.thread === stretch.thread) stretch.end_ns = Math.min(stretch.end_ns, later.start_ns);
        stretch.start_ns = Math.min(stretch.start_ns, stretch.end_ns - stretch.all);
    });
}

/**
 * @param {Profile} profile
 * @param {Stretch[]} stretches
 * @param {'all' | 'matched'} cost
 * @param {number} width
 * @returns {Float64Array} The cost per second.
 */
function rates(profile, stretches, cost, width) {
    const heights = new Float64Array(width);
    for (const stretch of stretches) {
        if (stretch.end_ns <= stretch.start_ns) continue;
        const rate = (stretch[cost] * 1e9) / (stretch.end_ns - stretch.start_ns);
        eachColumn(profile, stretch, width, (column, part) => (heights[column] += rate * part));
    }
    return heights;
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Choice} choice
 * @param {Uint8Array | null} matches
 * @param {number} width
 * @returns {Lane}
 */
function costLane(profile, metric, choice, matches, width) {
    const stretches = stretchesOf(profile, metric, choice, matches && matchStacks(metric.nodes, matches));
    if (metric.exact ? metric.name === 'time' : metric.unit === 'nanoseconds') moveSurplusBack(profile, stretches);
    const heights = rates(profile, stretches, 'all', width);
    const isCpu = metric.name === 'time';
    return {
        label: isCpu ? 'CPU' : metric.title,
        colour: isCpu ? 'lane-cpu' : 'lane-cost',
        heights,
        matched: matches && rates(profile, stretches, 'matched', width),
        describe: (column) =>
            isCpu ? `${(heights[column] / 1e9).toFixed(2)} cores` : `${amount(metric.unit, heights[column])}/s`,
    };
}

/**
 * Sizes are maxima, which cannot be added: with several processes these are the largest one's.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number} width
 * @returns {Lane[]}
 */
function memoryLanes(profile, choice, width) {
    const chosen = choice.thread < 0 ? choice.process : profile.threads[choice.thread].process;
    const samples = profile.memory.filter(({ process }) => chosen < 0 || process === chosen);
    const whose = chosen < 0 && profile.processes.length > 1 ? ' (largest)' : '';
    const kinds = [...profile.memory_kinds, 'resident'];
    const resident = profile.memory.reduce((most, sample) => Math.max(most, sample.resident), 0);
    const shown = kinds.filter((kind) => {
        const least = kind === 'heap' ? 0 : resident * SLIGHT_SHARE;
        return profile.memory.some((sample) => sample[kind] > least);
    });
    return shown.map((kind) => {
        const heights = new Float64Array(width);
        for (const { slice, [kind]: size } of samples)
            eachColumn(profile, profile.slices[slice], width, (at) => (heights[at] = Math.max(heights[at], size)));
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
 * CPU time if it was recorded, the chosen metric if it runs over time, and memory.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {Uint8Array | null} matches By function.
 * @param {number} width
 */
export function makeLanes(profile, choice, matches, width) {
    const metrics = profile.metrics.filter(({ name, over_time }, id) =>
        id === choice.measure ? over_time : name === 'time',
    );
    metrics.sort((a, b) => Number(b.name === 'time') - Number(a.name === 'time'));
    return [
        ...metrics.map((metric) => costLane(profile, metric, choice, matches, width)),
        ...memoryLanes(profile, choice, width),
    ];
}
