// Turns either document into a Source, and applies the reader's choice to it.
import { linkTree, weighTree } from './stacks.js';
import { amount } from './units.js';

/**
 * The costs of a metric in the chosen process, thread, lane and timer, at any time.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Choice} choice
 */
export function chosenCosts({ threads, timers }, metric, choice) {
    /** @type {boolean[]} */
    const inside = [];
    timers.forEach(({ parent }, id) => inside.push(id === choice.timer || (parent !== null && inside[parent])));
    const inLane = new Set(choice.lane?.threads);
    return metric.costs.filter(
        ({ thread, timer }) =>
            (choice.process < 0 || threads[thread].process === choice.process) &&
            (choice.thread < 0 || thread === choice.thread) &&
            (!choice.lane || inLane.has(thread)) &&
            (choice.timer < 0 || (timer !== null && inside[timer])),
    );
}

/**
 * A slice counts if its middle does, as with --from and --to.
 * @param {Span} slice
 * @param {Span} range
 */
export function isInRange(slice, range) {
    const middle = (slice.start_ns + slice.end_ns) / 2;
    return middle >= range.start_ns && middle < range.end_ns;
}

/**
 * How much of a slice's cost counts, from 0 to 1.
 * @param {Metric} metric
 * @param {Span} slice
 * @param {Span} range
 */
function partInRange({ exact }, slice, range) {
    if (!exact) return Number(isInRange(slice, range));
    const overlap = Math.min(slice.end_ns, range.end_ns) - Math.max(slice.start_ns, range.start_ns);
    return Math.max(0, overlap) / (slice.end_ns - slice.start_ns);
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 */
function metricTitle(profile, { title, memory, process, estimated }) {
    const whose = process !== null && profile.processes.length > 1 ? ` of ${profile.processes[process].label}` : '';
    const kind = memory && memory !== 'heap' ? ` (${memory})` : '';
    return `${title}${kind}${whose}${estimated ? ', estimated' : ''}`;
}

/**
 * @param {Profile} profile
 * @returns {Source}
 */
export function profileSource(profile) {
    /** @type {Tree[]} */
    const trees = [];
    const hosts = [...new Set(profile.processes.map(({ host }) => host))];
    const facts = [
        profile.filtered && 'filtered',
        amount('nanoseconds', profile.end_ns - profile.begin_ns),
        hosts.length > 1 ? `${hosts.length} hosts` : hosts[0],
        new Date(profile.start_unix_ms).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' }),
    ];
    return {
        title: profile.title,
        subtitle: facts.filter(Boolean).join(' · '),
        functions: profile.functions,
        measures: profile.metrics.map((metric) => ({
            ...metric,
            title: metricTitle(profile, metric),
            notes: [...new Set([...profile.metrics[0].notes, ...metric.notes])],
        })),
        profile,
        comparison: null,
        stacks(choice) {
            const metric = profile.metrics[choice.measure];
            const self = new Float64Array(metric.nodes.parent.length);
            for (const { slice, nodes, values } of chosenCosts(profile, metric, choice)) {
                const part = choice.range && slice !== null
                    ? partInRange(metric, profile.slices[slice], choice.range) : 1;
                for (let i = 0; part && i < nodes.length; i++) self[nodes[i]] += part * values[i];
            }
            return weighTree((trees[choice.measure] ??= linkTree(metric.nodes)), [self]);
        },
    };
}

/** The channels of a comparison. */
export const BASE = 1;
export const NEW = 2;

/**
 * How large a change between two values sampling alone may explain.
 * @param {Comparison} comparison
 * @param {number[]} values By channel.
 */
export function noiseOf({ sides, deviations }, values) {
    return deviations * Math.sqrt(sides[0].sample_weight * values[BASE] + sides[1].sample_weight * values[NEW]);
}

/**
 * @param {Comparison} comparison
 * @returns {Source}
 */
export function comparisonSource(comparison) {
    const { sides, metric, unit } = comparison;
    const tree = linkTree(comparison.nodes);
    const [before, after] = sides.map(({ self }) => new Float64Array(self));
    const notes = sides.flatMap((side, id) => side.notes.map((note) => `${id ? 'new' : 'base'}: ${note}`));
    // The first shows what is gone as well as what is new.
    const widths = [before.map((value, node) => value + after[node]), after, before];
    return {
        title: comparison.title,
        subtitle: `${sides[0].path} → ${sides[1].path}`,
        functions: comparison.names.map((name) => ({ name, module: '', file: '', line: 0 })),
        measures: ['both', 'new', 'base'].map((name) => ({ name: `widths of ${name}`, title: metric, unit, notes })),
        profile: null,
        comparison,
        stacks: (choice) => weighTree(tree, [widths[choice.measure], before, after]),
    };
}
