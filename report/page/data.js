// What report/exports/html has put after the page: JSON, through gzip and base64.
import { byId } from './dom.js';

async function unpack() {
    const packed = atob(byId('data', HTMLScriptElement).text);
    const bytes = new Uint8Array(packed.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

/** @type {Page} */
export const page = await unpack();

// A cell's node is written as its difference from the one before in its group.
for (const table of page.metrics.flatMap(({ tables }) => tables)) {
    const { size } = table;
    const nodes = (table.nodes = new Int32Array(table.nodes));
    table.values = new Float64Array(table.values);
    for (let group = 0, first = 0; group < size.length; first += size[group++])
        for (let cell = first + 1; cell < first + size[group]; cell++) nodes[cell] += nodes[cell - 1];
}

/**
 * Keeps the last result for as long as the arguments are the same.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} work
 * @returns {(...given: Arguments) => Result}
 */
export function remember(work) {
    /** @type {{ given: Arguments, result: Result } | undefined} */
    let last;
    return (...given) => {
        if (!last?.given.every((value, index) => value === given[index])) last = { given, result: work(...given) };
        return last.result;
    };
}
