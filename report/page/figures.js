// From a state to all the numbers that are drawn. Each part is worked out again only when what it needs has changed.
import { findBox, findMatches, rootBox } from './boxes.js';
import { addCosts } from './costs.js';
import { page, remember } from './data.js';
import { matchFunctions } from './pattern.js';
import { buildTree, matchStacks, sumGroups, weighTree, zeros } from './stacks.js';
import { METRIC_NAMES } from './state.js';

/** The channels of a comparison. */
export const BASE = 1;
export const NEW = 2;

const TREES = page.comparison ? [buildTree(page.metrics)] : page.metrics.map((metric) => buildTree([metric]));

/** @param {Metric} metric */
export function treeOf(metric) {
    return TREES[page.comparison ? 0 : page.metrics.indexOf(metric)];
}

/** @param {State} state What tells its costs from another's under the same metric, or nothing for all of them. */
export function choiceOf({ process, thread, lane, timer, from, to }) {
    return process || thread || lane || timer || to ? JSON.stringify([process, thread, lane, timer, from, to]) : '';
}

/**
 * @param {Metric} metric
 * @param {State} state
 * @returns {Float64Array[]} By channel and node.
 */
function channelsOf(metric, state) {
    const { length } = treeOf(metric).end;
    const first = zeros('first', length);
    if (!page.comparison) {
        addCosts(metric, state, first);
        return [first];
    }
    const second = zeros('second', length);
    addCosts(page.metrics[0], state, first);
    addCosts(page.metrics[1], state, second.subarray(page.metrics[0].keys.length));
    // The first shows what is gone as well as what is new.
    const both = state.metric === 'both' ? first.map((value, node) => value + second[node]) : first;
    return [state.metric === 'new' ? second : both, first, second];
}

/** @type {{ key: string, channels: Float64Array[] } | undefined} */
let lastChoice;

/**
 * @param {Stacks} stacks
 * @param {number[] | undefined} known As Metric.sums.
 */
function rankFunctions(stacks, known) {
    const sums = known ? [] : sumGroups(stacks, stacks.tree.func, page.functions.length);
    for (let i = 0; known && i < known.length; i += 3)
        sums.push({ id: known[i], self: [known[i + 1]], total: [known[i + 2]] });
    const nameOf = (/** @type {Sum} */ sum) => page.functions[sum.id].name;
    return sums.sort((a, b) => b.self[0] - a.self[0] || b.total[0] - a.total[0] || (nameOf(a) < nameOf(b) ? -1 : 1));
}

const MERGED = matchFunctions('^[merged]$');

/** By tree. No stack has two of them. */
const MERGED_NODES = TREES.map(({ func }) => {
    const nodes = [];
    for (let merged = MERGED.indexOf(1), node = -1; merged >= 0 && (node = func.indexOf(merged, node + 1)) > 0;)
        nodes.push(node);
    return nodes;
});

/**
 * @param {Stacks} all
 * @param {Float64Array} values By node, for one that is not shown: that has no total.
 */
function mergedCost({ tree, totals: [total] }, values) {
    return MERGED_NODES[TREES.indexOf(tree)].reduce((sum, node) => sum + (total[node] || Math.max(values[node], 0)), 0);
}

const remembered = {
    all: remember(weighTree),
    kept: remember(weighTree),
    matches: remember(matchFunctions),
    keptNodes: remember(matchStacks),
    sums: remember(rankFunctions),
    merged: remember(mergedCost),
    root: remember(rootBox),
    zoomed: remember(findBox),
    found: remember(findMatches),
};

/**
 * @param {State} state
 * @returns {Figures}
 */
export function figuresOf(state) {
    const metric = page.metrics[page.comparison ? 1 : METRIC_NAMES.indexOf(state.metric)];
    const tree = treeOf(metric);
    const key = state.metric + choiceOf(state);
    if (lastChoice?.key !== key) lastChoice = { key, channels: channelsOf(metric, state) };
    const { channels } = lastChoice;
    const matches = state.search ? remembered.matches(state.search) : null;
    const keptNodes = matches && remembered.keptNodes(tree, matches);
    const all = remembered.all(tree, channels, null);
    const kept = keptNodes ? remembered.kept(tree, channels, keptNodes) : all;
    const known = page.comparison || matches || choiceOf(state) ? undefined : metric.sums;
    const merged = remembered.merged(all, channels[0]);
    const root = remembered.root(all, state.inverted);
    return {
        state,
        metric,
        matches,
        keptNodes,
        all,
        kept,
        sums: remembered.sums(kept, known),
        merged,
        isShort: merged > 0 && !known,
        root,
        zoomed: remembered.zoomed(root, state.zoom),
        found: remembered.found(root, matches, kept),
    };
}
