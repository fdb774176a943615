// The controls above the graph. Each shows its part of the state, and changes it.
import { boxKey, matchText, pathTo } from './boxes.js';
import { page, remember } from './data.js';
import { byId, element } from './dom.js';
import { matchFunctions } from './pattern.js';
import { METRIC_NAMES, NO_RANGE, PROCESS_CHOICES, rangeOf, THREAD_CHOICES, threadsOf } from './state.js';
import { counted, moment } from './units.js';
import { boxName } from './words.js';

/** A step through the matches zooms in until the box has this share of the width. */
const MATCH_WIDTH = 0.1;

/**
 * A menu with nothing to choose stays hidden.
 * @param {string} id
 * @param {[number | string, string][]} entries Values and labels.
 * @param {string} [all]
 */
function fillMenu(id, entries, all, least = 2) {
    const menu = byId(id, HTMLSelectElement);
    const options = new DocumentFragment();
    if (all) options.append(new Option(all, ''));
    for (const [value, label] of entries) options.append(new Option(label, String(value)));
    menu.replaceChildren(options);
    menu.hidden = entries.length < least;
}

/** A lane of several threads has the negative of its number. */
const fillThreads = remember((/** @type {Run} */ { threads, lanes }, /** @type {number} */ process) => {
    const listed = threadsOf(process);
    /** @type {[number, string][]} */
    const entries = [];
    lanes.forEach((lane, index) => {
        if (lane.threads.length > 1 && lane.threads.some((id) => listed.has(THREAD_CHOICES[id])))
            entries.push([-1 - index, lane.label]);
    });
    for (const id of listed) entries.push([id, threads[id].label]);
    fillMenu('thread', entries, 'all threads', process ? 1 : 2);
});

/**
 * @param {Figures} figures
 * @param {number} direction
 * @returns {Partial<State>}
 */
export function stepMatch({ state, found }, direction) {
    if (!found.length) return {};
    const index = state.match ? state.match - 1 + direction : Math.min(0, direction);
    const box = found[(index + found.length) % found.length];
    const frame = pathTo(box).find(({ values }) => values[0] * MATCH_WIDTH <= box.values[0]) ?? box;
    return { match: found.indexOf(box) + 1, zoom: boxKey(frame), details: box.func + 1 };
}

/** @param {import('./state.js').Store} store */
export function setUpMenus(store) {
    const { run, comparison } = page;
    fillMenu(
        'metric',
        METRIC_NAMES.map((name) => [name, comparison ? `widths of ${name}` : name]),
    );
    if (run) {
        /** @type {[number, string][]} */
        const processes = [];
        run.processes.forEach(
            (each, id) =>
                each &&
                PROCESS_CHOICES[id] === id &&
                processes.push([id, `${each.label} ${each.arguments.slice(0, 120)}`.trim()]),
        );
        fillMenu('process', processes, 'all processes');
        const timers = new Set(run.timers.slice(1).map(({ name }) => name));
        fillMenu(
            'timer',
            [...timers].map((name) => [name, name]),
            'all timers',
            1,
        );
    }
    /** @type {Record<string, (value: string) => Partial<State>>} */
    const menus = {
        metric: (metric) => ({ metric }),
        process: (value) => ({ process: Number(value) }),
        thread: (value) => ({ thread: Math.max(0, Number(value)), lane: Math.max(0, -Number(value)) }),
        timer: (timer) => ({ timer }),
    };
    for (const [id, changes] of Object.entries(menus)) {
        const menu = byId(id, HTMLSelectElement);
        menu.addEventListener('change', () => store.change({ ...changes(menu.value), match: 0 }));
    }
    const field = byId('search', HTMLInputElement);
    field.addEventListener('input', () => store.change({ search: field.value.trim(), match: 0 }, 'search'));
    byId('range', HTMLElement).addEventListener('click', () => store.change(NO_RANGE));
}

/** @param {Figures} figures */
function matchedText({ state, matches, found }) {
    if (!matches) return '';
    const count = matches.reduce((sum, match) => sum + match, 0);
    if (found.length) return `${counted(count, 'function')}, box ${matchText(found, state.match)}`;
    if (count) return 'no match under this choice';
    return matchFunctions(state.search, 'i').includes(1) ? 'no match with these capitals' : 'no match';
}

/** @param {Figures} figures */
export function showMenus(figures) {
    const { state, zoomed, metric, found } = figures;
    if (page.run) fillThreads(page.run, state.process);
    const values = {
        metric: state.metric,
        process: state.process,
        thread: state.thread || -state.lane,
        timer: state.timer,
    };
    for (const [id, value] of Object.entries(values)) byId(id, HTMLSelectElement).value = String(value || '');
    byId('upright', HTMLElement).ariaPressed = String(!state.inverted);
    byId('inverted', HTMLElement).ariaPressed = String(state.inverted);

    const field = byId('search', HTMLInputElement);
    if (field.value.trim() !== state.search) field.value = state.search;
    byId('matched', HTMLElement).textContent = matchedText(figures);
    byId('stepper', HTMLElement).hidden = !found.length;

    const range = rangeOf(state);
    const [rangeChip, zoomChip] = ['range', 'zoom'].map((id) => byId(id, HTMLElement));
    const effect = metric.peaks ? `: no effect on ${metric.name}` : '';
    rangeChip.hidden = !range;
    rangeChip.textContent = range && `${moment(range.start_ns)} to ${moment(range.end_ns)}${effect}`;
    zoomChip.hidden = !zoomed.parent;
    zoomChip.replaceChildren(element('code', 'name', element('bdi', '', boxName(zoomed))));
}
