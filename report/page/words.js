// How names, places and values read: plain for a profile, as changes for a comparison.
import { page } from './data.js';
import { element } from './dom.js';
import { BASE, NEW } from './figures.js';
import { amount, percentage, signed } from './units.js';

/** @param {number[]} values */
export function changeOf(values) {
    return values[NEW] - values[BASE];
}

/**
 * How large a change sampling alone may explain. The weights cross over, as in report/query/comparison.c.
 * @param {number[]} values By channel.
 */
export function noiseOf(values, isTotal = false) {
    if (!page.comparison) return 0;
    const { sides, deviations, total_noise } = page.comparison;
    if (isTotal) return total_noise;
    return deviations * Math.sqrt(sides[0].sample_weight * values[NEW] + sides[1].sample_weight * values[BASE]);
}

/**
 * From -1 to 1, and 0 for a change that may be noise.
 * @param {number[]} values
 */
export function relativeChange(values, isTotal = false) {
    const change = changeOf(values);
    return Math.abs(change) > noiseOf(values, isTotal) ? change / Math.max(values[BASE], values[NEW]) : 0;
}

/**
 * "300 ms (30.0%)", or "300 ms → 900 ms (+200.0%)".
 * @param {Figures} figures
 * @param {number[]} values
 */
export function valueText({ metric: { unit }, all }, values, isTotal = false) {
    if (!page.comparison) return `${amount(unit, values[0])} (${percentage(values[0], all.totals[0][0])})`;
    const change = changeOf(values);
    const share = values[BASE] ? signed(change, percentage(change, values[BASE])) : 'new';
    const verdict = !change ? 'no change' : relativeChange(values, isTotal) ? share : `${share}, within noise`;
    return `${amount(unit, values[BASE])} → ${amount(unit, values[NEW])} (${verdict})`;
}

/** @param {number} line Gives "/src/parse.c:12", or nothing. */
export function placeOf(line) {
    const { file, line: numbers } = page.lines;
    return line < 0 ? '' : page.files[file[line]] + (numbers[line] ? `:${numbers[line]}` : '');
}

/** @param {number} line */
export function shortPlaceOf(line) {
    return placeOf(line).replace(/.*\//, '');
}

/**
 * From the innermost outwards.
 * @param {Path | null} path
 * @param {number} most
 */
export function pathText(path, most) {
    if (!path) return '[merged]';
    const frames = path.lines.slice(0, most).map((line) => {
        const { name } = page.functions[page.lines.function[line]];
        return shortPlaceOf(line) ? `${name} (${shortPlaceOf(line)})` : name;
    });
    return frames.join(' < ') + (most > 1 && path.lines.length > most ? ' < …' : '');
}

/**
 * A qualified name keeps its end, where the function itself is, and gives up its parameters first.
 * @param {string} name
 * @param {number} room In letters.
 */
export function fitName(name, room) {
    if (name.length <= room) return name;
    if (!name.includes('::')) return `${name.slice(0, room - 1)}…`;
    let end = name.length;
    for (let depth = 0, at = name.search(/\)[ a-z&]*$/); at > 0; at--) {
        depth += Number(name[at] === ')') - Number(name[at] === '(');
        if (depth) continue;
        if (!name.endsWith('operator', at)) end = at;
        break;
    }
    const bare = name.slice(0, end).trimEnd();
    return bare.length <= room ? bare : `…${bare.slice(1 - room)}`;
}

/** @param {Box} box */
export function boxName(box) {
    return box.first !== undefined
        ? `${amount('count', box.children().length)} more`
        : (page.functions[box.func]?.name ?? 'all');
}

/**
 * @param {Figures} figures
 * @param {Box} box
 */
export function describeBox(figures, box) {
    const where = [placeOf(box.line()), page.functions[box.func]?.module].filter(Boolean).join(' · ');
    return [
        element('code', 'name', element('bdi', '', boxName(box))),
        element('strong', '', valueText(figures, box.values, !box.parent)),
        element('span', 'muted name', element('bdi', '', where)),
    ];
}
