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

/**
 * A stack that has shrunk counts as 0, and what is not shown is charged to its caller.
 * @param {Tree} tree
 * @param {Float64Array[]} channels
 * @param {Uint8Array | null} kept By node.
 * @returns {Stacks}
 */
export function weighTree(tree, channels, kept) {
    const { parent, line } = tree;
    const selves = channels.map(({ length }) => new Float64Array(length));
    const totals = channels.map((values, channel) => {
        const self = selves[channel];
        const total = new Float64Array(self.length);
        for (let node = self.length - 1; node > 0; node--) {
            if (values[node] > 0 && (!kept || kept[node])) self[node] += values[node];
            if (line[node] >= 0) {
                total[parent[node]] += total[node] += self[node];
            } else {
                self[parent[node]] += self[node];
                self[node] = 0;
            }
        }
        return total;
    });
    return { tree, selves, totals };
}

/**
 * A stack that passes through a group twice counts once in its total.
 * @param {Stacks} stacks
 * @param {ArrayLike<number>} groups Each node's, from 0 to below `count`.
 * @param {number} count
 * @param {number[] | null} nodes In rising order; null for all.
 * @returns {Sum[]} Those groups that have a cost.
 */
export function sumGroups({ tree: { end }, selves, totals }, groups, count, nodes = null) {
    const channels = selves.map((selfOf, channel) => {
        const totalOf = totals[channel];
        const [self, total] = [new Float64Array(count), new Float64Array(count)];
        const countedUntil = new Int32Array(count);
        for (let i = nodes ? 0 : 1; i < groups.length; i++) {
            const node = nodes ? nodes[i] : i;
            if (!totalOf[node]) continue;
            const group = groups[i];
            self[group] += selfOf[node];
            if (node < countedUntil[group]) continue;
            total[group] += totalOf[node];
            countedUntil[group] = end[node];
        }
        return { self, total };
    });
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
        matched[node] = matched[parent[node]] || (func[node] >= 0 ? matches[func[node]] : 0);
    return matched;
}
