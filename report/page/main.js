// Reads the document that follows the page, and connects the controls and the keys.
import { pageData } from './data.js';
import { byId } from './dom.js';
import { setUpMenus } from './menus.js';
import { comparisonSource, profileSource } from './sources.js';
import { Views } from './views.js';

/** @param {Source} source */
function showHeading({ title, subtitle, comparison }) {
    document.title = `${title} · ringprof`;
    byId('title', HTMLElement).textContent = title;
    byId('subtitle', HTMLElement).textContent = subtitle;
    byId(comparison ? 'change-legend' : 'code-legend', HTMLElement).hidden = false;
}

/** @param {Views} views */
function followTheme(views) {
    const system = matchMedia('(prefers-color-scheme: dark)');
    /** @param {boolean} [dark] Left out: the other one. */
    const setDark = (dark) => {
        document.documentElement.classList.toggle('dark', dark);
        views.repaint();
    };
    system.addEventListener('change', () => setDark(system.matches));
    byId('theme', HTMLElement).addEventListener('click', () => setDark());
    if (system.matches) setDark(true);
}

/** @param {Views} views Undoes the search, or else the zoom, or else the range. */
function stepBack(views) {
    if (views.searchField.value) views.toggleSearch('');
    else if (views.flame.zoomed.parent) views.flame.zoom(views.flame.root);
    else views.timeline?.select(null);
}

function foldTable() {
    const table = byId('functions', HTMLElement);
    table.hidden = !table.hidden;
    byId('fold', HTMLElement).ariaExpanded = String(!table.hidden);
}

function nextMeasure() {
    const menu = byId('measure', HTMLSelectElement);
    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
    menu.dispatchEvent(new Event('change'));
}

/** @param {Views} views */
function connectControls(views) {
    const help = byId('help', HTMLDialogElement);
    /** @type {Record<string, () => void>} */
    const buttons = {
        upright: () => views.invert(false),
        inverted: () => views.invert(true),
        zoom: () => views.flame.zoom(views.flame.root),
        range: () => views.timeline?.select(null),
        fold: foldTable,
        keys: () => help.showModal(),
        help: () => help.close(),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id, HTMLElement).addEventListener('click', action);
    views.searchField.addEventListener('input', () => views.search());

    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
        '/': () => views.searchField.select(),
        '?': buttons.keys,
        i: () => views.invert(!views.inverted),
        f: foldTable,
        m: nextMeasure,
        t: () => byId('theme', HTMLElement).click(),
        Escape: () => stepBack(views),
    };
    /** @type {typeof keys} */
    const fieldKeys = { Escape: keys.Escape, Enter: () => views.flame.scroller.focus() };
    addEventListener('keydown', (event) => {
        const action = (event.target === views.searchField ? fieldKeys : keys)[event.key];
        if (!action || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.target instanceof HTMLSelectElement && event.key !== '/') return;
        event.preventDefault();
        action();
    });
}

function start() {
    const source = pageData.format === 'ringprof' ? profileSource(pageData) : comparisonSource(pageData);
    showHeading(source);
    const views = new Views(source);
    setUpMenus(source, views.choice, () => views.update());
    followTheme(views);
    connectControls(views);
    views.flame.scroller.focus();
}

start();
