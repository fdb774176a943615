// What the timeline charts: costs and memory sizes, as one height for each column of pixels.
import { chosenCosts } from './sources.js';
import { matchStacks } from './stacks.js';
import { amount } from './units.js';

/** Mapped or pool memory gets a lane once it passes this share of the resident size. */
const SLIGHT_SHARE = 0.01;

/**
 * Calls `visit` with each column that a slice touches, and the part of the column that it covers.
 * @param {Profile} profile
 * @param {number} slice
 * @param {number} width
 * @param {(column: number, part: number) => void} visit
 */
function eachColumn({ begin_ns, end_ns, slices }, slice, width, visit) {
    const scale = width / (end_ns - begin_ns);
    const from = (slices[slice].start_ns - begin_ns) * scale;
    const to = (slices[slice].end_ns - begin_ns) * scale;
    for (let column = Math.max(0, Math.floor(from)); column < Math.min(to, width); column++)
        visit(column, Math.min(to, column + 1) - Math.max(from, column));
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Choice} choice
 * @param {Uint8Array | null} matched By node: count only these.
 * @param {number} width
 * @returns {Float64Array} The metric per second.
 */
function rates(profile, metric, choice, matched, width) {
    const sums = new Float64Array(profile.slices.length);
    for (const { slice, nodes, values } of chosenCosts(profile, metric, choice)) {
        if (slice === null) continue;
        for (let i = 0; i < nodes.length; i++) if (!matched || matched[nodes[i]]) sums[slice] += values[i];
    }
    const heights = new Float64Array(width);
    profile.slices.forEach(({ start_ns, end_ns }, slice) => {
        const rate = (sums[slice] * 1e9) / (end_ns - start_ns);
        if (end_ns > start_ns) eachColumn(profile, slice, width, (column, part) => (heights[column] += rate * part));
    });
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
    const heights = rates(profile, metric, choice, null, width);
    const isCpu = metric.name === 'time';
    return {
        label: isCpu ? 'CPU' : metric.title,
        colour: isCpu ? 'lane-cpu' : 'lane-cost',
        heights,
        matched: matches && rates(profile, metric, choice, matchStacks(metric.nodes, matches), width),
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
    /** @type {('heap' | 'mapped' | 'pool' | 'resident')[]} */
    const kinds = ['heap', 'mapped', 'pool', 'resident'];
    const resident = profile.memory.reduce((most, sample) => Math.max(most, sample.resident), 0);
    const shown = kinds.filter((kind) => {
        const least = kind === 'heap' ? 0 : resident * SLIGHT_SHARE;
        return profile.memory.some((sample) => sample[kind] > least);
    });
    return shown.map((kind) => {
        const heights = new Float64Array(width);
        for (const sample of samples)
            eachColumn(profile, sample.slice, width, (at) => (heights[at] = Math.max(heights[at], sample[kind])));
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
