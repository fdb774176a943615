// The boxes of a flame graph and of its inverse. They are made only as they come into view, so the work
// follows the size of the window and not of the profile.

/**
 * @param {Box | null} parent
 * @param {number} func
 * @param {number[]} values
 * @param {(box: Box) => Box[]} findChildren
 * @returns {Box}
 */
function lazyBox(parent, func, values, findChildren) {
    /** @type {Box[] | undefined} */
    let found;
    return {
        func,
        parent,
        depth: parent ? parent.depth + 1 : 0,
        values,
        children() {
            return (found ??= findChildren(this).sort((a, b) => b.values[0] - a.values[0]));
        },
    };
}

/**
 * A box's children are the functions that it calls.
 * @param {Stacks} stacks
 * @param {Box | null} parent
 * @returns {Box}
 */
export function calleeBox(stacks, parent = null, node = 0) {
    const { tree, totals } = stacks;
    const values = totals.map((total) => total[node]);
    return lazyBox(parent, tree.function[node], values, (box) => {
        const children = [];
        for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
            if (totals[0][child]) children.push(calleeBox(stacks, box, child));
        return children;
    });
}

/**
 * Groups stacks by the frame that each has reached on its way out from its innermost one.
 * @param {Stacks} stacks
 * @param {Box} parent
 * @param {number[]} walks Pairs of a stack's own node and the node reached.
 * @returns {Box[]}
 */
function groupCallers(stacks, parent, walks) {
    const { tree, selves } = stacks;
    /** @type {Map<number, { values: number[], onward: number[] }>} */
    const groups = new Map();
    for (let i = 0; i < walks.length; i += 2) {
        const [stack, node] = [walks[i], walks[i + 1]];
        let group = groups.get(tree.function[node]);
        if (!group) groups.set(tree.function[node], (group = { values: selves.map(() => 0), onward: [] }));
        for (let channel = 0; channel < selves.length; channel++) group.values[channel] += selves[channel][stack];
        if (tree.parent[node]) group.onward.push(stack, tree.parent[node]);
    }
    return [...groups]
        .filter(([, { values }]) => values[0])
        .map(([func, { values, onward }]) => lazyBox(parent, func, values, (box) => groupCallers(stacks, box, onward)));
}

/**
 * The root's children are the innermost functions, and a box's children are its callers.
 * @param {Stacks} stacks
 */
export function callerBox(stacks) {
    const values = stacks.totals.map((total) => total[0]);
    return lazyBox(null, -1, values, (root) => {
        const walks = [];
        for (let node = 1; node < stacks.tree.parent.length; node++) {
            let any = 0;
            for (const self of stacks.selves) any += self[node];
            if (any) walks.push(node, node);
        }
        return groupCallers(stacks, root, walks);
    });
}

/**
 * @param {Box} parent
 * @param {Box[]} members Some of its children.
 * @returns {Box}
 */
export function groupBox(parent, members) {
    const values = parent.values.map((_, channel) => members.reduce((sum, box) => sum + box.values[channel], 0));
    return { ...lazyBox(parent, -1, values, () => members), members: members.length };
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

/**
 * The box under another root that stands for the same stack, or for as much of it as is there.
 * @param {Box} root
 * @param {Box} like
 */
export function findLike(root, like) {
    let box = root;
    for (const { func } of pathTo(like).slice(1)) {
        const child = box.children().find((candidate) => candidate.func === func);
        if (!child) break;
        box = child;
    }
    return box;
}
