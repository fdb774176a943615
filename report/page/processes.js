// The tab of processes: what each cost, and what each held at its own peak and at the tree's.
import { eachGroup, sumCells } from './costs.js';
import { page } from './data.js';
import { PROCESS_CHOICES } from './state.js';
import { numberColumn, textColumn } from './table.js';
import { amount, moment } from './units.js';

/** @typedef {Process & { id: number }} ProcessRow */

/**
 * @param {Run} run
 * @param {Metric} metric
 * @param {State} state
 * @param {Uint8Array | null} kept By node.
 */
function costsByProcess(run, metric, state, kept) {
    const costs = new Float64Array(run.processes.length);
    /** @type {Parameters<typeof eachGroup>[2]} */
    const add = (table, group, first, end) => {
        costs[run.threads[table.thread[group]].process] += sumCells(table, first, end, kept);
    };
    eachGroup(metric, { ...state, process: 0, thread: 0, lane: 0 }, add, 1);
    return costs;
}

/**
 * @param {string} title
 * @param {Unit} unit
 * @param {ArrayLike<number>} costs By process.
 * @returns {Column<ProcessRow>}
 */
function costColumn(title, unit, costs, kind = '') {
    return numberColumn(
        title,
        ({ id }) => costs[id],
        (value) => (value ? amount(unit, value) : ''),
        kind,
    );
}

/**
 * @param {Figures} figures
 * @returns {Listing<ProcessRow>}
 */
export function processListing({ state, metric, keptNodes }) {
    const run = /** @type {Run} */ (page.run);
    const rows = run.processes.flatMap((process, id) => (process ? [{ ...process, id }] : []));
    const costs = costsByProcess(run, metric, state, keptNodes);
    const columns = [costColumn(metric.name, metric.unit, costs)];
    const sentences = [];
    for (const peaked of page.metrics) {
        if (!peaked.peaks?.shared[0].processes.length) continue;
        const kind = peaked.name === 'peak' ? peaked.memory : peaked.name;
        const parts = costsByProcess(run, peaked, { ...state, timer: '' }, null);
        columns.push(costColumn(`${kind} then`, 'bytes', parts, 'wide optional'));
        columns.push(
            costColumn(`${kind} peak`, 'bytes', peaked.peaks.own_bytes, `wide ${sentences.length ? 'optional' : ''}`),
        );
        const most = amount(
            'bytes',
            parts.reduce((sum, part) => sum + part, 0),
        );
        sentences.push(`${kind}: at most ${most} together, at ${moment(peaked.peaks.shared[0].time_ns)} (“then”)`);
    }
    columns.push(
        numberColumn(
            'Elapsed',
            (row) => row.elapsed_ns,
            (value) => amount('nanoseconds', value),
            'optional',
        ),
        textColumn('Process', 'path', (row) => `${row.label} ${row.ending}\n${row.arguments.slice(0, 300)}`.trim()),
    );
    return {
        summary: sentences.join(' · '),
        columns,
        rows: rows.sort((a, b) => costs[b.id] - costs[a.id]),
        pick: ({ id }) => ({ process: PROCESS_CHOICES[id] === state.process ? 0 : id }),
        isPicked: ({ id }) => PROCESS_CHOICES[id] === state.process,
    };
}
