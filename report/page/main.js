// Draws everything from the state, and connects the buttons and the keys to it.
import { page } from './data.js';
import { byId } from './dom.js';
import { figuresOf } from './figures.js';
import { Flame } from './flame.js';
import { showHeading, showTitle } from './heading.js';
import { setUpMenus, showMenus, stepMatch } from './menus.js';
import { METRIC_NAMES, NO_RANGE, Store } from './state.js';
import { nextTab, setUpTabs } from './tabs.js';
import { Timeline } from './timeline.js';

const systemDark = matchMedia('(prefers-color-scheme: dark)');

/** @param {State} state */
function isDark({ theme }) {
    return theme ? theme === 'dark' : systemDark.matches;
}

/**
 * @param {State} state
 * @returns {Partial<State>} What undoes the narrowest choice.
 */
function stepBack({ search, zoom, details, to }) {
    if (search) return { search: '', match: 0 };
    if (zoom || details) return { zoom: '', details: 0 };
    return to ? NO_RANGE : { thread: 0, lane: 0 };
}

/** @param {Store} store */
function connectControls(store) {
    const help = byId('help', HTMLDialogElement);
    const field = byId('search', HTMLInputElement);
    /** @type {(changes: (state: State) => Partial<State>) => () => void} */
    const edit = (changes) => () => store.change(changes(store.state));
    const step = (/** @type {number} */ direction) => () =>
        store.change(stepMatch(figuresOf(store.state), direction), 'match');
    const turn = (/** @type {boolean} */ inverted) => ({ inverted, zoom: '', match: 0 });
    /** @type {Record<string, () => void>} */
    const buttons = {
        upright: edit(() => turn(false)),
        inverted: edit(() => turn(true)),
        zoom: edit(() => ({ zoom: '', match: 0 })),
        previous: step(-1),
        next: step(1),
        fold: edit(({ folded }) => ({ folded: !folded })),
        close: edit(() => ({ details: 0 })),
        theme: edit((state) => ({ theme: isDark(state) ? 'light' : 'dark' })),
        keys: () => help.showModal(),
        help: () => help.close(),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id, HTMLElement).addEventListener('click', action);

    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
        '/': () => field.select(),
        '?': buttons.keys,
        n: buttons.next,
        N: buttons.previous,
        i: edit(({ inverted }) => turn(!inverted)),
        f: buttons.fold,
        m: edit(({ metric }) => ({
            metric: METRIC_NAMES[(METRIC_NAMES.indexOf(metric) + 1) % METRIC_NAMES.length],
            match: 0,
        })),
        v: edit((state) => ({ tab: nextTab(state), sort: '', folded: false })),
        t: buttons.theme,
        Escape: edit(stepBack),
    };
    addEventListener('keydown', (event) => {
        /** @type {typeof keys} */
        const fieldKeys = {
            Escape: store.state.search ? keys.Escape : () => byId('flame', HTMLElement).focus(),
            Enter: event.shiftKey ? buttons.previous : buttons.next,
        };
        const action = (event.target === field ? fieldKeys : keys)[event.key];
        if (!action || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.target instanceof HTMLSelectElement && event.key !== '/') return;
        event.preventDefault();
        action();
    });
}

function start() {
    const { run } = page;
    const store = new Store((state) => {
        document.documentElement.classList.toggle('dark', isDark(state));
        const figures = figuresOf(state);
        showHeading(figures);
        showMenus(figures);
        showTabs(figures);
        byId('empty', HTMLElement).hidden = figures.root.values[0] > 0;
        timeline?.show(figures);
        flame.show(figures);
    });
    const change = store.change.bind(store);
    figuresOf({ ...store.state, search: '.' }); // The first search has pages to touch and code to compile.
    const showTabs = setUpTabs(change);
    const flame = new Flame(figuresOf(store.state), change);
    const timeline = run && run.end_ns > run.begin_ns ? new Timeline(run, figuresOf(store.state), change) : null;
    showTitle();
    setUpMenus(store);
    connectControls(store);
    systemDark.addEventListener('change', () => change({}));
    document.body.ariaBusy = null;
    change({});
    flame.scroller.focus({ preventScroll: true });
}

start();
