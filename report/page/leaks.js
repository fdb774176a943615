// The tab of the blocks that were lost or not freed, as `report --view leaks` lists them.
import { menuFilter } from './costs.js';
import { page } from './data.js';
import { numberColumn, textColumn } from './table.js';
import { amount, counted } from './units.js';
import { pathText } from './words.js';

const LEAK_FRAMES = 8;
const HELD_NAMED = 3;

/** @typedef {{ bytes: number, blocks: number }} Blocks */
/** @typedef {Blocks & { kind: string, path: Path | null, held: Map<string, Blocks> }} LeakRow */

/**
 * @param {Path | null} path
 * @param {Uint8Array | null} matches
 */
export function isPathKept(path, matches) {
    return !matches || Boolean(path?.functions.some((func) => matches[func]));
}

/**
 * @template {Blocks} Entry
 * @param {Map<string, Entry>} map
 * @param {string} key
 * @param {Entry} blank
 * @param {Blocks} more
 */
function addBlocks(map, key, blank, { bytes, blocks }) {
    const entry = map.get(key) ?? blank;
    entry.bytes += bytes;
    entry.blocks += blocks;
    map.set(key, entry);
    return entry;
}

/** @param {Blocks} blocks */
function blocksText({ bytes, blocks }) {
    return `${amount('bytes', bytes)} in ${counted(blocks, 'block')}`;
}

/** @param {LeakRow} row */
function leakText({ path, held }) {
    const largest = [...held].sort(([, a], [, b]) => b.bytes - a.bytes).slice(0, HELD_NAMED);
    const lines = largest.map(([place, blocks]) => `of which ${blocksText(blocks)} hang from it, made in ${place}`);
    return [pathText(path, LEAK_FRAMES), ...lines].join('\n');
}

/**
 * @param {Figures} figures
 * @returns {Listing<LeakRow>}
 */
export function leakListing({ state, matches }) {
    const isKept = menuFilter(state);
    /** @type {Map<string, LeakRow>} */
    const rows = new Map();
    /** @type {Map<string, Blocks>} */
    const kinds = new Map();
    for (const leak of page.run?.leaks ?? []) {
        if (!isKept(leak.thread, leak.timer) || !isPathKept(leak.path, matches)) continue;
        const { kind } = leak;
        addBlocks(kinds, kind, { bytes: 0, blocks: 0 }, leak);
        if (!leak.listed) continue;
        const hangs = leak.holder && isPathKept(leak.holder, matches);
        const path = hangs ? leak.holder : leak.path;
        const row = addBlocks(rows, kind + path?.lines, { kind, path, held: new Map(), bytes: 0, blocks: 0 }, leak);
        if (hangs) addBlocks(row.held, pathText(leak.path, 1), { bytes: 0, blocks: 0 }, leak);
    }
    const sums = [...kinds].map(([kind, blocks]) => `${kind}: ${blocksText(blocks)}`);
    const order = [...kinds.keys()];
    return {
        summary: [
            ...(rows.size ? [] : ['No leaks']),
            ...sums,
            ...(state.to ? ['the range has no effect here'] : []),
        ].join(' · '),
        columns: [
            numberColumn(
                'Bytes',
                ({ bytes }) => bytes,
                (value) => amount('bytes', value),
            ),
            numberColumn(
                'Blocks',
                ({ blocks }) => blocks,
                (value) => amount('count', value),
            ),
            textColumn('Allocated in', 'path', (row) => (kinds.size > 1 ? `${row.kind}: ` : '') + leakText(row)),
        ],
        rows: [...rows.values()].sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind) || b.bytes - a.bytes),
        pick: ({ kind, path }) => ({
            metric: kind === 'Lost' ? 'lost' : 'live',
            from: 0,
            to: 0,
            details: path ? page.lines.function[path.lines[0]] + 1 : 0,
        }),
    };
}
