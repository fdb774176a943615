// The tab of the longest single waits, as `report --view waits` lists them.
import { menuFilter } from './costs.js';
import { page } from './data.js';
import { isPathKept } from './leaks.js';
import { METRIC_NAMES, rangeOf } from './state.js';
import { numberColumn, textColumn } from './table.js';
import { amount, counted, moment } from './units.js';
import { pathText } from './words.js';

const WAIT_FRAMES = 4;
const LIKE_WAITS = 5;

/** @typedef {Wait & { row: WaitRow, index: number }} ListedWait */

/** @param {Span} span */
function lengthOf({ start_ns, end_ns }) {
    return end_ns - start_ns;
}

/** @param {ListedWait} wait Of a stall's like, those that come near its length. */
function isStall(wait) {
    return wait.row.stall && 4 * lengthOf(wait) >= lengthOf(wait.row.longest[0]);
}

/** @param {ListedWait} wait */
function waitText(wait) {
    const { row, path, ending, ender } = wait;
    const lines = [
        `${isStall(wait) ? 'Stall: ' : ''}${row.name}, in ${pathText(path, WAIT_FRAMES)}`,
        ending + (ender ? ` in ${pathText(ender, WAIT_FRAMES)}` : ''),
    ];
    return lines.filter(Boolean).join('\n');
}

/**
 * @param {Figures} figures
 * @returns {Listing<ListedWait>}
 */
export function waitListing({ state, matches }) {
    const run = /** @type {Run} */ (page.run);
    const isKept = menuFilter(state);
    const { start_ns, end_ns } = rangeOf(state) ?? { start_ns: 0, end_ns: Infinity };
    const rows = (run.waits ?? []).flatMap((row) =>
        row.longest
            .filter((wait) => isKept(wait.thread, wait.timer) && wait.end_ns > start_ns && wait.start_ns < end_ns)
            .filter(({ path }) => isPathKept(path, matches))
            .slice(0, LIKE_WAITS)
            .map((wait, index) => ({ ...wait, row, index })),
    );
    const lacking = run.waits_left_out ? `; the page lacks ${counted(run.waits_left_out, 'shorter wait')}` : '';
    const text = textColumn('Waited for', 'path', waitText);
    return {
        summary: (rows.length ? 'Stalls first, and the longest few of each kind' : 'No wait for this choice') + lacking,
        columns: [
            numberColumn('Length', lengthOf, (value) => amount('nanoseconds', value)),
            numberColumn('At', (wait) => wait.start_ns, moment),
            textColumn('Thread', 'text optional', ({ thread }) => run.threads[thread].label),
            { ...text, style: (wait) => (isStall(wait) ? 'grew' : '') },
            textColumn('Its like in the whole run', 'text muted optional', ({ row, index }) =>
                index ? '' : row.summary,
            ),
        ],
        rows,
        pick: (wait) => ({
            metric: METRIC_NAMES.includes('wall') ? 'wall' : 'lock_wait',
            thread: wait.thread,
            from: (Math.floor(wait.start_ns / run.step_ns) * run.step_ns) / 1e9,
            to: (Math.ceil(wait.end_ns / run.step_ns) * run.step_ns) / 1e9,
            zoom: '',
        }),
    };
}
