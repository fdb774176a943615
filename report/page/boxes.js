// The boxes of a flame graph and of its inverse. They are made only as they come into view, so the work
// follows the size of the window and not of the profile.
import { page } from './data.js';

const MOST_FOUND = 100;

/** Under a match all is kept, so the hunt for more goes only through boxes that are this wide. */
const LEAST_INNER_SHARE = 0.005;

/** By function: one more than its place among the boxes that are being made. Otherwise all 0. */
const SLOTS = new Int32Array(page.functions.length);

/**
 * @param {Box | null} parent
 * @param {number} func
 * @param {number[]} values
 * @param {(box: Box) => Box[]} findChildren
 * @param {() => number} line
 * @returns {Box}
 */
function lazyBox(parent, func, values, findChildren, line) {
    /** @type {Box[] | undefined} */
    let found;
    return {
        func,
        parent,
        depth: parent ? parent.depth + 1 : 0,
        values,
        line,
        children() {
            return (found ??= findChildren(this).sort((a, b) => b.values[0] - a.values[0] || a.func - b.func));
        },
    };
}

/**
 * @typedef {object} Graph
 * @property {Tree} tree
 * @property {Float64Array[]} channels By node.
 * @property {(walks: Int32Array) => Int32Array} onward From a box's walks to those of all its children.
 */

/**
 * A walk is a pair of nodes: one that has its values, and the one that it has reached.
 * @param {Graph} graph
 * @param {Int32Array} walks
 */
function hottestLine({ tree, channels }, walks) {
    /** @type {Map<number, number>} */
    const costs = new Map([[-1, 0]]);
    let hottest = -1;
    for (let i = 0; i < walks.length; i += 2) {
        const line = tree.line[walks[i + 1]];
        const cost = (costs.get(line) ?? 0) + channels[0][walks[i]];
        costs.set(line, cost);
        if (cost > (costs.get(hottest) ?? 0)) hottest = line;
    }
    return hottest;
}

/**
 * Makes a box of the walks that have reached each function.
 * @param {Graph} graph
 * @param {Box} parent
 * @param {Int32Array} walks
 * @returns {Box[]}
 */
function boxesOf(graph, parent, walks) {
    const { func } = graph.tree;
    /** @type {number[]} */
    const functions = [];
    const ends = [0];
    const slots = new Int32Array(walks.length / 2);
    for (let i = 0; i < slots.length; i++) {
        const reached = func[walks[2 * i + 1]];
        if (!SLOTS[reached]) ends[(SLOTS[reached] = functions.push(reached))] = 0;
        ends[(slots[i] = SLOTS[reached] - 1) + 1] += 2;
    }
    for (const reached of functions) SLOTS[reached] = 0;
    for (let slot = 1; slot < ends.length; slot++) ends[slot] += ends[slot - 1];
    const sorted = new Int32Array(walks.length);
    for (let i = 0; i < slots.length; i++) {
        sorted[ends[slots[i]]++] = walks[2 * i];
        sorted[ends[slots[i]]++] = walks[2 * i + 1];
    }
    const sums = graph.channels.map((values) => {
        const sum = functions.map(() => 0);
        for (let i = 0; i < slots.length; i++) sum[slots[i]] += values[walks[2 * i]];
        return sum;
    });
    const boxes = functions.map((reached, slot) => {
        const own = () => sorted.subarray(slot ? ends[slot - 1] : 0, ends[slot]);
        const values = sums.map((sum) => sum[slot]);
        const children = (/** @type {Box} */ box) => boxesOf(graph, box, graph.onward(own()));
        return lazyBox(parent, reached, values, children, () => hottestLine(graph, own()));
    });
    return boxes.filter(({ values }) => values[0]);
}

/** @type {Int32Array} Holds the next walks until boxesOf() has sorted them. */
let spareWalks = new Int32Array(0);

/**
 * @param {Float64Array[]} channels
 * @param {number} node
 */
function hasValue(channels, node) {
    for (let channel = 0; channel < channels.length; channel++) if (channels[channel][node]) return true;
    return false;
}

/**
 * A box's children are the functions that it calls. Inverted, the root's children are the functions that are
 * charged, and a box's children are its callers.
 * @param {Stacks} all
 * @param {Stacks} kept
 * @param {boolean} inverted
 */
export function rootBox(all, kept, inverted) {
    const { tree } = all;
    const { parent, end } = tree;
    const channels = inverted ? [...all.selves, kept.selves[0]] : [...all.totals, kept.totals[0]];
    if (spareWalks.length < 2 * end.length) spareWalks = new Int32Array(2 * end.length);
    const next = spareWalks;
    /** @param {Int32Array} walks */
    const toCallees = (walks) => {
        let count = 0;
        for (let i = 0; i < walks.length; i += 2) {
            for (let child = walks[i] + 1; child < end[walks[i]]; child = end[child])
                if (hasValue(channels, child)) next[count++] = next[count++] = child;
        }
        return next.subarray(0, count);
    };
    /** @param {Int32Array} walks */
    const toCallers = (walks) => {
        let count = 0;
        for (let i = 0; i < walks.length; i += 2) {
            next[count] = walks[i];
            if ((next[count + 1] = parent[walks[i + 1]])) count += 2;
        }
        return next.subarray(0, count);
    };
    const toCharged = () => {
        let count = 0;
        for (let node = 1; node < end.length; node++)
            if (hasValue(channels, node)) next[count++] = next[count++] = node;
        return next.subarray(0, count);
    };
    const graph = { tree, channels, onward: inverted ? toCallers : toCallees };
    const values = [...all.totals, kept.totals[0]].map((total) => total[0]);
    const children = (/** @type {Box} */ root) =>
        boxesOf(graph, root, inverted ? toCharged() : toCallees(Int32Array.of(0, 0)));
    return lazyBox(null, -1, values, children, () => -1);
}

/**
 * @param {Box} parent
 * @param {number} first
 * @param {number} count Of its children.
 * @returns {Box}
 */
export function groupBox(parent, first, count) {
    const members = parent.children().slice(first, first + count);
    const values = parent.values.map((_, channel) => members.reduce((sum, box) => sum + box.values[channel], 0));
    return {
        ...lazyBox(
            parent,
            -1,
            values,
            () => members,
            () => -1,
        ),
        first,
    };
}

/**
 * @param {Box} box
 * @returns {Box[]} From the root to the box.
 */
export function pathTo(box) {
    const path = [box];
    while (box.parent) path.push((box = box.parent));
    return path.reverse();
}

/** @param {Box} box Gives its functions, such as "0.7.12", and for a group its members, such as "0.7.200_50". */
export function boxKey(box) {
    const part = (/** @type {Box} */ each) =>
        each.first === undefined ? each.func : `${each.first}_${each.children().length}`;
    return pathTo(box).slice(1).map(part).join('.');
}

/**
 * The box with that key, or with as much of it as is there.
 * @param {Box} root
 * @param {string} key
 */
export function findBox(root, key) {
    let box = root;
    for (const part of key ? key.split('.') : []) {
        const [first, count] = part.split('_').map(Number);
        if (count >= 1 && box.children()[first]) return groupBox(box, first, count);
        const child = box.children().find(({ func }) => String(func) === part);
        if (!child) break;
        box = child;
    }
    return box;
}

/** @param {Box} box How much of it the search keeps. */
export function keptOf({ values }) {
    return values[values.length - 1];
}

/**
 * From left to right: the boxes that match, but for a recursion, and those that were charged for a match that is not
 * shown. One past the limit says that there are more.
 * @param {Box} root
 * @param {Uint8Array | null} matches
 */
export function findMatches(root, matches) {
    const found = [];
    for (const waiting = matches ? [root] : []; waiting.length && found.length <= MOST_FOUND;) {
        const box = /** @type {Box} */ (waiting.pop());
        const above = pathTo(box).filter(({ func }) => matches?.[func]);
        const least = above.length ? root.values[0] * LEAST_INNER_SHARE : 0;
        const children = box.children().filter((child) => keptOf(child) > least);
        const isFirst = above.find(({ func }) => func === box.func) === box;
        if (above.length ? isFirst : !children.length && box.parent) found.push(box);
        for (const child of children.reverse()) waiting.push(child);
    }
    return found;
}

/**
 * @param {Box[]} found
 * @param {number} match
 */
export function matchText({ length }, match) {
    return `${Math.min(match || 1, length)} of ${length}${length > MOST_FOUND ? '+' : ''}`;
}
