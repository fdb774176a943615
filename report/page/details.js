// One function's callers, callees and lines.
import { page } from './data.js';
import { byId, element } from './dom.js';
import { sumGroups } from './stacks.js';
import { amount, counted } from './units.js';
import { valueText } from './words.js';

const MOST_RELATIVES = 20;
const MOST_LINES = 300;
const NEAR_LINES = 3;

/**
 * @param {Figures} figures
 * @param {string} title
 * @param {Sum[]} sums Of functions.
 * @param {(changes: Partial<State>) => void} change
 */
function relatives(figures, title, sums, change) {
    const buttons = sums
        .sort((a, b) => b.total[0] - a.total[0])
        .slice(0, MOST_RELATIVES)
        .map(({ id, total }) => {
            const { name } = page.functions[id];
            const button = element(
                'button',
                '',
                element('span', 'number', valueText(figures, total)),
                element('code', 'name', element('bdi', '', name)),
            );
            button.title = name;
            button.addEventListener('click', () => {
                change({ details: id + 1 });
                byId('details', HTMLElement).focus();
            });
            return button;
        });
    const more = sums.length - buttons.length;
    const rest = more ? [element('p', 'muted', `and ${counted(more, 'lighter function')}`)] : [];
    return sums.length ? [element('section', title.toLowerCase(), element('h3', '', title), ...buttons, ...rest)] : [];
}

/**
 * @param {Figures} figures
 * @param {number} file
 * @param {Sum[]} sums Of its lines.
 */
function fileLines({ metric }, file, sums) {
    const source = page.sources[file];
    const costs = new Map(sums.map((sum) => [page.lines.line[sum.id], sum]));
    const numbers = new Set(costs.keys());
    for (const number of source ? costs.keys() : [])
        for (let near = number - NEAR_LINES; near <= number + NEAR_LINES; near++)
            if (source?.[near] !== undefined) numbers.add(near);
    const most = sums.reduce((best, { total }) => Math.max(best, total[0]), 0);
    /** @type {(kind: string, ...cells: string[]) => HTMLElement} */
    const lineRow = (kind, ...cells) =>
        element('div', kind, ...cells.map((cell, index) => element(index < 3 ? 'span' : 'code', '', cell)));
    const rows = [...numbers]
        .sort((a, b) => a - b)
        .map((number) => {
            const { self, total } = costs.get(number) ?? { self: [0], total: [0] };
            const [own, all] = [self[0], total[0]].map((value) => (value ? amount(metric.unit, value) : ''));
            const row = lineRow(
                source?.[number] !== undefined && !numbers.has(number - 1) ? 'line bar gap' : 'line bar',
                own,
                all,
                String(number),
                source?.[number] ?? '',
            );
            row.style.setProperty('--filled', `${(100 * total[0]) / most}%`);
            return row;
        });
    const heading = element('h3', 'name', element('bdi', '', page.files[file]));
    return element(
        'section',
        'lines',
        heading,
        element('p', 'muted', source?.doubt ?? ''),
        element('div', 'listing', lineRow('line muted', 'self', 'total', 'line', ''), ...rows),
    );
}

/**
 * @param {Figures} figures
 * @param {Int32Array} nodes The function's.
 */
function lineSections(figures, nodes) {
    const { kept } = figures;
    const sums = sumGroups(
        kept,
        nodes.map((node) => kept.tree.line[node]),
        page.lines.line.length,
        nodes,
    )
        .filter(({ id }) => page.lines.line[id])
        .sort((a, b) => b.total[0] - a.total[0]);
    const shown = sums.slice(0, MOST_LINES);
    const files = [...new Set(shown.map(({ id }) => page.lines.file[id]))];
    const sections = files.map((file) =>
        fileLines(
            figures,
            file,
            shown.filter(({ id }) => page.lines.file[id] === file),
        ),
    );
    const hints = [
        sums.length > shown.length && `and ${counted(sums.length - shown.length, 'lighter line')}`,
        files.length && !Object.keys(page.sources).length && 'A page that is exported with --source has their text.',
        !files.length && !page.comparison && 'It has no line information.',
    ];
    return [...sections, ...hints.flatMap((hint) => (hint ? [element('p', 'muted', hint)] : []))];
}

/**
 * @param {Tree} tree
 * @param {number} chosen
 * @returns {Int32Array[]} The function's own, and their children. Both are in rising order.
 */
function nodesOf({ func, end, line }, chosen) {
    const [own, children] = /** @type {number[][]} */ ([[], []]);
    for (let node = func.indexOf(chosen); node >= 0; node = func.indexOf(chosen, node + 1)) {
        if (line[node] >= 0) own.push(node);
        for (let child = node + 1; child < end[node]; child = end[child]) if (line[child] >= 0) children.push(child);
    }
    return [Int32Array.from(own), Int32Array.from(children).sort()];
}

/**
 * @param {Figures} figures
 * @param {number} chosen A function, or -1.
 * @param {(changes: Partial<State>) => void} change
 */
export function showDetails(figures, chosen, change) {
    const panel = byId('details', HTMLElement);
    panel.hidden = chosen < 0;
    if (panel.hidden) return;
    const { kept, sums, isShort } = figures;
    const { func, parent } = kept.tree;
    const [nodes, callees] = nodesOf(kept.tree, chosen);
    const called = nodes.filter((node) => parent[node]);
    const count = page.functions.length;
    const { name, module } = page.functions[chosen];
    const sum = sums.find(({ id }) => id === chosen);
    const costs = sum
        ? `self ${valueText(figures, sum.self)}, total ${isShort ? '≥ ' : ''}${valueText(figures, sum.total)}`
        : 'no cost under this choice';
    byId('details-name', HTMLElement).textContent = name;
    byId('details-body', HTMLElement).replaceChildren(
        element('p', 'costs', costs, element('span', 'muted', module && ` · ${module}`)),
        ...(sum ? lineSections(figures, nodes) : []),
        ...relatives(
            figures,
            'Callers',
            sumGroups(
                kept,
                called.map((node) => func[parent[node]]),
                count,
                called,
            ),
            change,
        ),
        ...relatives(
            figures,
            'Callees',
            sumGroups(
                kept,
                callees.map((node) => func[node]),
                count,
                callees,
            ),
            change,
        ),
    );
    requestAnimationFrame(() => panel.scrollTo(0, 0));
}
