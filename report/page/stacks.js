// Sums over a tree of stacks. Nothing here recurses, because stacks may be thousands of frames deep.
import { page } from './data.js';

/**
 * @param {Metric[]} metrics The nodes of each follow those of the one before, under one root.
 * @returns {Tree}
 */
export function buildTree(metrics) {
    const count = metrics.reduce((sum, { keys }) => sum + keys.length, 1);
    const [parent, end, func, line] = [0, count, -1, -1].map((first) => new Int32Array(count).fill(first));
    const open = new Int32Array(metrics.reduce((most, { depths }) => Math.max(most, depths.length), 0) + 1);
    const functionOf = page.lines.function;
    let node = 1;
    let deepest = 0;
    for (const { depths, keys } of metrics) {
        for (let i = 0; i < keys.length; i++, node++) {
            for (; deepest >= depths[i]; deepest--) end[open[deepest]] = node;
            parent[node] = open[deepest];
            open[++deepest] = node;
            if (keys[i] >= 0) func[node] = functionOf[(line[node] = keys[i])];
            else func[node] = -2 - keys[i];
        }
    }
    return { parent, end, func, line };
}

/** @param {number} value With no branch, which would go either way at random. */
function atLeastZero(value) {
    return (value + Math.abs(value)) / 2;
}

/** @type {Map<string, Float64Array>} */
const SPARE = new Map();

/**
 * Zeros, in the memory that was last given for the same use: fresh pages take longer than the sums in them.
 * @param {string} use
 * @param {number} length
 */
export function zeros(use, length) {
    const spare = SPARE.get(use);
    if (spare && spare.length >= length) return spare.subarray(0, length).fill(0);
    SPARE.set(use, new Float64Array(length));
    return /** @type {Float64Array} */ (SPARE.get(use));
}

/**
 * @param {Tree} tree
 * @param {Float64Array} values
 * @param {Uint8Array | null} kept
 * @param {Float64Array} self
 * @param {Float64Array} total
 */
function weighChannel({ parent, line }, values, kept, self, total) {
    for (let node = self.length - 1; node > 0; node--) {
        const own = self[node] + atLeastZero(values[node]) * (kept === null ? 1 : kept[node]);
        if (line[node] >= 0) {
            self[node] = own;
            total[parent[node]] += total[node] += own;
        } else {
            self[parent[node]] += own;
            self[node] = 0;
        }
    }
}

/**
 * A stack that has shrunk counts as 0, and what is not shown is charged to its caller. The result lasts until the
 * next with `kept`, or the next without.
 * @param {Tree} tree
 * @param {Float64Array[]} channels
 * @param {Uint8Array | null} kept By node.
 * @returns {Stacks}
 */
export function weighTree(tree, channels, kept) {
    const [selves, totals] = ['self', 'total'].map((use) =>
        channels.map(({ length }, channel) => zeros(`${use} ${channel} ${!kept}`, length)),
    );
    channels.forEach((values, channel) => weighChannel(tree, values, kept, selves[channel], totals[channel]));
    return { tree, selves, totals };
}

/**
 * A stack that passes through a group twice counts once in its total.
 * @param {Stacks} stacks
 * @param {number} channel
 * @param {Int32Array} groups Each node's, below `count`, or -1.
 * @param {number} count
 * @param {Int32Array | null} nodes In rising order; null for all.
 */
export function sumChannel({ tree: { end }, selves, totals }, channel, groups, count, nodes = null) {
    const [selfOf, totalOf] = [selves[channel], totals[channel]];
    const [self, total] = [new Float64Array(count), new Float64Array(count)];
    const countedUntil = new Int32Array(count);
    for (let i = nodes ? 0 : 1; i < groups.length; i++) {
        const node = nodes ? nodes[i] : i;
        const group = groups[i];
        if (group < 0) continue;
        self[group] += selfOf[node];
        if (node < countedUntil[group]) continue;
        total[group] += totalOf[node];
        countedUntil[group] = end[node];
    }
    return { self, total };
}

/**
 * The same in every channel.
 * @param {Stacks} stacks
 * @param {Int32Array} groups
 * @param {number} count
 * @param {Int32Array | null} nodes
 * @returns {Sum[]} Those groups that have a cost.
 */
export function sumGroups(stacks, groups, count, nodes = null) {
    const channels = stacks.selves.map((_, channel) => sumChannel(stacks, channel, groups, count, nodes));
    const sums = [];
    for (let id = 0; id < count; id++) {
        if (channels.some(({ total }) => total[id]))
            sums.push({
                id,
                self: channels.map(({ self }) => self[id]),
                total: channels.map(({ total }) => total[id]),
            });
    }
    return sums;
}

/**
 * @param {Tree} tree
 * @param {Uint8Array} matches By function.
 * @returns {Uint8Array} By node: whether its stack passes through a match.
 */
export function matchStacks({ parent, func }, matches) {
    const matched = new Uint8Array(parent.length);
    for (let node = 1; node < parent.length; node++)
        matched[node] = matched[parent[node]] | (func[node] >= 0 ? matches[func[node]] : 0);
    return matched;
}
