// How values read in the table, the tip and the headline: plain for a profile, as changes for a comparison.
import { element } from './dom.js';
import { BASE, NEW, noiseOf } from './sources.js';
import { amount, percentage, signed } from './units.js';

/** @param {number[]} values */
function changeOf(values) {
    return values[NEW] - values[BASE];
}

/**
 * From -1 to 1, and 0 for a change that may be noise.
 * @param {number[]} values
 * @param {number} noise
 */
export function relativeChange(values, noise) {
    return Math.abs(changeOf(values)) > noise ? changeOf(values) / Math.max(values[BASE], values[NEW]) : 0;
}

/**
 * @param {Unit} unit
 * @param {number[]} values
 * @param {number} noise
 */
export function changeText(unit, values, noise) {
    const change = changeOf(values);
    const share = values[BASE] ? signed(change, percentage(change, values[BASE])) : 'new';
    const verdict = !change ? 'no change' : Math.abs(change) > noise ? share : `${share}, within noise`;
    return `${amount(unit, values[BASE])} → ${amount(unit, values[NEW])} (${verdict})`;
}

/** @param {FunctionInfo} info */
function placeOf({ file, line }) {
    return line ? `${file}:${line}` : file;
}

/**
 * @param {FunctionInfo} info
 * @param {string} figures
 */
export function describeFunction(info, figures) {
    const where = [placeOf(info), info.module].filter(Boolean).join(' · ');
    return [element('code', '', info.name), element('strong', '', figures), element('span', 'muted', where)];
}

/**
 * @param {string} title
 * @param {string} style
 * @param {(sum: Sum) => string} text
 * @returns {Column}
 */
function textColumn(title, style, text) {
    return { title, key: text, text, style: () => style };
}

/**
 * @param {FunctionInfo[]} functions
 * @param {Unit} unit
 * @param {number} whole
 * @returns {Column[]}
 */
export function profileColumns(functions, unit, whole) {
    /**
     * @param {string} title
     * @param {(sum: Sum) => number} key
     * @returns {Column[]}
     */
    const pair = (title, key) => [
        { title, key, text: (sum) => amount(unit, key(sum)), style: () => 'number' },
        {
            title: `${title} share`,
            key,
            text: (sum) => percentage(key(sum), whole),
            style: () => 'number bar',
            bar: (sum) => key(sum) / whole,
        },
    ];
    return [
        ...pair('Self', (sum) => sum.self[0]),
        ...pair('Total', (sum) => sum.total[0]),
        textColumn('Function', 'name', ({ func }) => functions[func].name),
        textColumn('Source', 'muted', ({ func }) => placeOf(functions[func]).replace(/.*\//, '')),
        textColumn('Module', 'muted', ({ func }) => functions[func].module),
    ];
}

/**
 * @param {FunctionInfo[]} functions
 * @param {Comparison} comparison
 * @returns {Column[]}
 */
export function comparisonColumns(functions, comparison) {
    const { unit } = comparison;
    /**
     * @param {string} title
     * @param {(sum: Sum) => number[]} values
     * @returns {Column[]}
     */
    const trio = (title, values) => {
        /** @param {Sum} sum */
        const change = (sum) => changeOf(values(sum));
        /** @param {Sum} sum */
        const trend = (sum) => Math.sign(relativeChange(values(sum), noiseOf(comparison, values(sum))));
        /** @type {(name: string, channel: number) => Column} */
        const side = (name, channel) => ({
            title: `${title} ${name}`,
            key: (sum) => values(sum)[channel],
            text: (sum) => amount(unit, values(sum)[channel]),
            style: () => 'number',
        });
        return [
            {
                title: `${title} change`,
                key: (sum) => Math.abs(change(sum)),
                text: (sum) =>
                    (change(sum) && !trend(sum) ? '~ ' : '') + signed(change(sum), amount(unit, change(sum))),
                style: (sum) => `number ${['shrank', 'muted', 'grew'][trend(sum) + 1]}`,
            },
            side('base', BASE),
            side('new', NEW),
        ];
    };
    return [
        ...trio('Self', (sum) => sum.self),
        ...trio('Total', (sum) => sum.total),
        textColumn('Function', 'name', ({ func }) => functions[func].name),
    ];
}
