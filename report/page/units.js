// Amounts as the text views print them.

/** @type {Record<'nanoseconds' | 'bytes', [number, string[]]>} */
const SCALES = {
    nanoseconds: [1000, ['ns', 'µs', 'ms', 's']],
    bytes: [1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']],
};

/**
 * @param {Unit} unit
 * @param {number} value
 * @returns {string} "1.25 s", "340 KiB" or "12,345"
 */
export function amount(unit, value) {
    if (value < 0) return `−${amount(unit, -value)}`;
    if (unit === 'count' || !value) return Math.round(value).toLocaleString('en-US');
    const [step, names] = SCALES[unit];
    let scale = 0;
    for (; scale < names.length - 1 && value >= step - 0.5; scale++) value /= step;
    return `${value.toFixed(!scale || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${names[scale]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentage(part, whole) {
    return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`.replace('-', '−');
}

/**
 * @param {number} value
 * @param {string} text
 */
export function signed(value, text) {
    return value > 0 ? `+${text}` : text;
}
