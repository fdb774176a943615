// The tab of functions.
import { page } from './data.js';
import { BASE, NEW } from './figures.js';
import { sumChannel } from './stacks.js';
import { numberColumn, textColumn } from './table.js';
import { amount, percentage, signed } from './units.js';
import { changeOf, relativeChange, shortPlaceOf } from './words.js';

/**
 * @param {Stacks} stacks
 * @returns {Int32Array} By function: the line with the most self, or else with the most in all, or -1.
 */
function hottestLines(stacks) {
    const { function: functions, file } = page.lines;
    const { self, total } = sumChannel(stacks, 0, stacks.tree.line, file.length);
    const hottest = new Int32Array(page.functions.length).fill(-1);
    for (let line = 0; line < file.length; line++) {
        const best = hottest[functions[line]];
        if (file[line] && total[line] && (best < 0 || (self[line] - self[best] || total[line] - total[best]) > 0))
            hottest[functions[line]] = line;
    }
    return hottest;
}

/**
 * @param {Figures} figures
 * @param {string} title
 * @param {(sum: Sum) => number[]} values
 * @returns {Column<Sum>[]}
 */
function shareColumns({ metric, kept, isShort }, title, values) {
    const whole = kept.totals[0][0];
    const key = (/** @type {Sum} */ sum) => values(sum)[0];
    const mark = isShort && title === 'Total' ? '≥ ' : '';
    const share = numberColumn(`${title} %`, key, (value) => percentage(value, whole), 'bar optional');
    return [
        numberColumn(title, key, (value) => mark + amount(metric.unit, value)),
        { ...share, bar: (sum) => key(sum) / whole },
    ];
}

/**
 * @param {Figures} figures
 * @param {string} title
 * @param {(sum: Sum) => number[]} values
 * @returns {Column<Sum>[]}
 */
function changeColumns({ metric: { unit } }, title, values) {
    const change = (/** @type {Sum} */ sum) => changeOf(values(sum));
    const trend = (/** @type {Sum} */ sum) => Math.sign(relativeChange(values(sum)));
    /** @type {(name: string, channel: number) => Column<Sum>} */
    const side = (name, channel) =>
        numberColumn(
            `${title} ${name}`,
            (sum) => values(sum)[channel],
            (value) => amount(unit, value),
            'optional',
        );
    return [
        {
            title: `${title} change`,
            kind: 'number',
            key: (sum) => Math.abs(change(sum)),
            text: (sum) => (change(sum) && !trend(sum) ? '~ ' : '') + signed(change(sum), amount(unit, change(sum))),
            style: (sum) => ['shrank', 'muted', 'grew'][trend(sum) + 1],
        },
        side('base', BASE),
        side('new', NEW),
    ];
}

/**
 * @param {Figures} figures
 * @returns {Listing<Sum>}
 */
export function functionListing(figures) {
    const { sums, matches, kept } = figures;
    const numbers = page.comparison ? changeColumns : shareColumns;
    const name = textColumn('Function', 'name', (/** @type {Sum} */ { id }) => page.functions[id].name);
    const columns = [
        ...numbers(figures, 'Self', (sum) => sum.self),
        ...numbers(figures, 'Total', (sum) => sum.total),
        { ...name, style: (/** @type {Sum} */ { id }) => (matches?.[id] ? 'match' : '') },
    ];
    let rows = sums;
    if (page.comparison) {
        rows = [...sums].sort((a, b) => Math.abs(changeOf(b.self)) - Math.abs(changeOf(a.self)));
    } else {
        const hottest = hottestLines(kept);
        const where = (/** @type {Sum} */ { id }) => shortPlaceOf(hottest[id]) || page.functions[id].module;
        columns.push(textColumn('Where', 'place optional', where));
    }
    return {
        summary: '',
        columns,
        rows,
        pick: ({ id }) => ({ details: id + 1 }),
        isPicked: ({ id }, { details }) => details === id + 1,
    };
}
