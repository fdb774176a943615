// The boxes of a flame graph and of its inverse. They are made only as they come into view, so the work
// follows the size of the window and not of the profile.
import { page } from './data.js';
import { zeros } from './stacks.js';

const MOST_FOUND = 100;

/** Under a match all is kept, so the hunt for more goes only through boxes that are this wide. */
const LEAST_INNER_SHARE = 0.005;

/** By function: where its walks go, while boxesOf() sorts them. Otherwise all 0. */
const PLACES = new Int32Array(page.functions.length);

/**
 * @typedef {object} Graph
 * @property {Tree} tree
 * @property {(stacks: Stacks) => Float64Array[]} channelsOf The values of a walk's first node.
 * @property {Float64Array[]} channels Those before the search.
 * @property {(box: Box, walks: Int32Array) => Int32Array} onward From a box's walks to those of all its children.
 */

/** Its walks are pairs of nodes: one that has the values, and the one of this function that it has reached. */
class WalkedBox {
    /** @type {Box[] | undefined} */
    found;

    /**
     * @param {Graph} graph
     * @param {Box | null} parent
     * @param {number} func
     * @param {number[]} values
     * @param {Int32Array} walks Those of its siblings too.
     * @param {number} start
     * @param {number} end
     */
    constructor(graph, parent, func, values, walks, start, end) {
        this.graph = graph;
        this.parent = parent;
        this.depth = parent ? parent.depth + 1 : 0;
        this.func = func;
        this.values = values;
        this.walks = walks;
        this.start = start;
        this.end = end;
    }

    /** @returns {Box[]} */
    children() {
        const { graph, walks, start, end } = this;
        return (this.found ??= boxesOf(graph, this, graph.onward(this, walks.subarray(start, end))));
    }

    line() {
        const { graph, walks } = this;
        const costs = zeros('lines', page.lines.line.length);
        let hottest = -1;
        for (let i = this.start; this.parent && i < this.end; i += 2) {
            const line = graph.tree.line[walks[i + 1]];
            costs[line] += graph.channels[0][walks[i]];
            if (hottest < 0 || costs[line] > costs[hottest]) hottest = line;
        }
        return hottest;
    }

    /** @param {Stacks} kept */
    isIn(kept) {
        const [values] = this.parent ? this.graph.channelsOf(kept) : kept.totals;
        for (let i = this.start; i < this.end; i += 2) if (values[this.walks[i]]) return true;
        return false;
    }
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
    for (let i = 1; i < walks.length; i += 2) if ((PLACES[func[walks[i]]] += 2) === 2) functions.push(func[walks[i]]);
    let end = 0;
    for (const reached of functions) PLACES[reached] = (end += PLACES[reached]) - PLACES[reached];
    const sorted = new Int32Array(walks.length);
    for (let i = 0; i < walks.length; i += 2) {
        const place = (PLACES[func[walks[i + 1]]] += 2);
        sorted[place - 2] = walks[i];
        sorted[place - 1] = walks[i + 1];
    }
    const boxes = functions.map((reached, index) => {
        const start = index ? PLACES[functions[index - 1]] : 0;
        const values = graph.channels.map((channel) => sumWalks(channel, sorted, start, PLACES[reached]));
        return new WalkedBox(graph, parent, reached, values, sorted, start, PLACES[reached]);
    });
    for (const reached of functions) PLACES[reached] = 0;
    return boxes.filter(({ values }) => values[0]).sort((a, b) => b.values[0] - a.values[0] || a.func - b.func);
}

/**
 * @param {Float64Array} values
 * @param {Int32Array} walks
 * @param {number} start
 * @param {number} end
 */
function sumWalks(values, walks, start, end) {
    let sum = 0;
    for (let i = start; i < end; i += 2) sum += values[walks[i]];
    return sum;
}

/** Holds the next walks until boxesOf() has sorted them. */
const NEXT = new Int32Array(2 * page.metrics.reduce((sum, { keys }) => sum + keys.length, 1));

/**
 * @param {Tree} tree
 * @param {Int32Array} walks
 */
function toCallees({ end, line }, walks) {
    let count = 0;
    for (let i = 0; i < walks.length; i += 2) {
        for (let child = walks[i] + 1; child < end[walks[i]]; child = end[child])
            if (line[child] >= 0) NEXT[count++] = NEXT[count++] = child;
    }
    return NEXT.subarray(0, count);
}

/**
 * @param {Tree} tree
 * @param {Int32Array} walks
 */
function toCallers({ parent }, walks) {
    let count = 0;
    for (let i = 0; i < walks.length; i += 2) {
        NEXT[count] = walks[i];
        if ((NEXT[count + 1] = parent[walks[i + 1]])) count += 2;
    }
    return NEXT.subarray(0, count);
}

/** @param {Float64Array[]} selves */
function toCharged([first, base = first, changed = first]) {
    let count = 0;
    for (let node = 1; node < base.length; node++)
        if (base[node] || changed[node]) NEXT[count++] = NEXT[count++] = node;
    return NEXT.subarray(0, count);
}

/**
 * A box's children are the functions that it calls. Inverted, the root's children are the functions that are
 * charged, and a box's children are its callers.
 * @param {Stacks} all
 * @param {boolean} inverted
 * @returns {Box}
 */
export function rootBox(all, inverted) {
    const { tree } = all;
    const channelsOf = (/** @type {Stacks} */ stacks) => (inverted ? stacks.selves : stacks.totals);
    /** @type {Graph['onward']} */
    const onward = (box, walks) =>
        !inverted ? toCallees(tree, walks) : box.parent ? toCallers(tree, walks) : toCharged(all.selves);
    const graph = { tree, channelsOf, channels: channelsOf(all), onward };
    return new WalkedBox(
        graph,
        null,
        -1,
        all.totals.map((total) => total[0]),
        Int32Array.of(0, 0),
        0,
        2,
    );
}

/**
 * @param {Box} parent
 * @param {number} first
 * @param {number} count Of its children.
 * @returns {Box}
 */
export function groupBox(parent, first, count) {
    const members = parent.children().slice(first, first + count);
    return {
        func: -1,
        parent,
        depth: parent.depth + 1,
        values: parent.values.map((_, channel) => members.reduce((sum, box) => sum + box.values[channel], 0)),
        first,
        children: () => members,
        line: () => -1,
        isIn: (kept) => members.some((box) => box.isIn(kept)),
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

/**
 * From left to right: the boxes that match, but for a recursion, and those that were charged for a match that is not
 * shown. One past the limit says that there are more.
 * @param {Box} root
 * @param {Uint8Array | null} matches
 * @param {Stacks} kept
 */
export function findMatches(root, matches, kept) {
    const found = [];
    for (const waiting = matches ? [root] : []; waiting.length && found.length <= MOST_FOUND;) {
        const box = /** @type {Box} */ (waiting.pop());
        const above = pathTo(box).filter(({ func }) => matches?.[func]);
        const least = root.values[0] * LEAST_INNER_SHARE;
        const children = box.children().filter((child) => (above.length ? child.values[0] > least : child.isIn(kept)));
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
