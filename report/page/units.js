// Amounts as the text views print them. The values follow the reader's choice, so only the scales can be sent.
import { page } from './data.js';

const SCALES = new Map(Object.entries(page.scales).map(([unit, sizes]) => [unit, Object.entries(sizes)]));

/**
 * As printf does it, a tie goes to the even digit.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
    const isTie = Math.abs((value * 2 ** (decimals + 1)) % 2) === 1;
    return (isTie ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

/**
 * @param {Unit} unit
 * @param {number} value
 * @returns {string} "1.25 s", "340 KiB" or "12,345"
 */
export function amount(unit, value) {
    if (value < 0) return `−${amount(unit, -value)}`;
    const scales = SCALES.get(unit);
    if (!scales?.length || !value) return Math.round(value).toLocaleString('en-US');
    let scale = 0;
    while (scale < scales.length - 1 && value >= scales[scale + 1][1] - scales[scale][1] / 2) scale++;
    const [name, size] = scales[scale];
    value /= size;
    return `${fixed(value, !scale || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${name}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentage(part, whole) {
    return `${fixed(whole ? (100 * part) / whole : 0, 1)}%`.replace('-', '−');
}

/**
 * @param {number} value
 * @param {string} text
 */
export function signed(value, text) {
    return value > 0 ? `+${text}` : text;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${amount('count', count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} time_ns */
export function moment(time_ns) {
    return `${(time_ns / 1e9).toFixed(3)} s`;
}
