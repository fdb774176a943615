// Sums over a tree of stacks. Nothing here recurses, because stacks may be thousands of frames deep.

/**
 * @param {Nodes} nodes
 * @returns {Tree}
 */
export function linkTree(nodes) {
    const firstChild = new Int32Array(nodes.parent.length);
    const nextSibling = new Int32Array(nodes.parent.length);
    for (let node = nodes.parent.length - 1; node > 0; node--) {
        nextSibling[node] = firstChild[nodes.parent[node]];
        firstChild[nodes.parent[node]] = node;
    }
    return { ...nodes, firstChild, nextSibling };
}

/**
 * @param {Tree} tree
 * @param {Float64Array[]} selves
 * @returns {Stacks}
 */
export function weighTree(tree, selves) {
    const parent = tree.parent;
    const totals = selves.map((self) => {
        const total = self.slice();
        for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
        return total;
    });
    return { tree, selves, totals };
}

/**
 * The nodes whose function is not among their callers: a recursive function counts once in its total.
 * @param {Tree} tree
 * @param {number} functionCount
 */
function outermostNodes({ parent, function: func, firstChild, nextSibling }, functionCount) {
    const outermost = new Uint8Array(parent.length);
    const running = new Int32Array(functionCount);
    for (let node = firstChild[0]; node;) {
        outermost[node] = Number(running[func[node]]++ === 0);
        let next = firstChild[node];
        for (; !next && node; node = parent[node]) {
            running[func[node]]--;
            next = nextSibling[node];
        }
        node = next;
    }
    return outermost;
}

/**
 * @param {Stacks} stacks
 * @param {number} functionCount
 * @returns {Sum[]} Those functions that have a cost, the largest total first.
 */
export function sumFunctions({ tree, selves, totals }, functionCount) {
    const outermost = outermostNodes(tree, functionCount);
    const func = tree.function;
    const channels = selves.map((selfOf, channel) => {
        const totalOf = totals[channel];
        const self = new Float64Array(functionCount);
        const total = new Float64Array(functionCount);
        for (let node = 1; node < func.length; node++) {
            self[func[node]] += selfOf[node];
            if (outermost[node]) total[func[node]] += totalOf[node];
        }
        return { self, total };
    });
    const sums = [];
    for (let id = 0; id < functionCount; id++) {
        if (channels.some(({ total }) => total[id]))
            sums.push({ func: id, self: channels.map((c) => c.self[id]), total: channels.map((c) => c.total[id]) });
    }
    return sums.sort((a, b) => b.total[0] - a.total[0]);
}

/**
 * A name matches if it holds the text, or the text as a regular expression, in either case. Text in double
 * quotes is a whole name.
 * @param {FunctionInfo[]} functions
 * @param {string} text
 */
export function matchFunctions(functions, text) {
    const whole = /^"(.*)"$/.exec(text)?.[1];
    const part = text.toLowerCase();
    /** @type {RegExp | undefined} */
    let pattern;
    try {
        pattern = new RegExp(text, 'i');
    } catch {
        // Half-typed patterns and names such as "operator[" are plain text.
    }
    return Uint8Array.from(functions, ({ name }) =>
        Number(name === whole || name.toLowerCase().includes(part) || Boolean(pattern?.test(name))),
    );
}

/**
 * @param {Nodes} nodes
 * @param {Uint8Array} matches By function.
 * @returns {Uint8Array} By node: whether its stack passes through a match.
 */
export function matchStacks({ parent, function: func }, matches) {
    const matched = new Uint8Array(parent.length);
    for (let node = 1; node < parent.length; node++) matched[node] = matched[parent[node]] | matches[func[node]];
    return matched;
}

/**
 * @param {Stacks} stacks
 * @param {Uint8Array} matches By function.
 * @returns {number[]} By channel.
 */
export function matchedValues({ tree, selves }, matches) {
    const matched = matchStacks(tree, matches);
    return selves.map((self) => {
        let sum = 0;
        for (let node = 1; node < self.length; node++) sum += matched[node] * self[node];
        return sum;
    });
}
