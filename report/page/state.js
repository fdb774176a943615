// The one state from which the page is drawn. It lives in the address, so it can be reloaded, sent and gone back to.
import { page } from './data.js';

export const METRIC_NAMES = page.comparison ? ['both', 'new', 'base'] : page.metrics.map(({ name }) => name);

/** @type {State} */
const FIRST = {
    metric: METRIC_NAMES[0],
    process: 0,
    thread: 0,
    lane: 0,
    timer: '',
    from: 0,
    to: 0,
    search: '',
    match: 0,
    inverted: false,
    zoom: '',
    details: 0,
    tab: 'Functions',
    sort: '',
    folded: false,
    theme: '',
};

/** @param {({ label: string } | null)[]} entries Gives for each the first with its label, or 0 if it has none. */
function firstsOf(entries) {
    const firsts = new Map([['', 0]]);
    entries.forEach((entry, id) => entry && !firsts.has(entry.label) && firsts.set(entry.label, id));
    return entries.map((entry) => firsts.get(entry?.label ?? '') ?? 0);
}

/** By id: the one that stands for it in a state. */
export const PROCESS_CHOICES = firstsOf(page.run?.processes ?? []);
export const THREAD_CHOICES = firstsOf(page.run?.threads ?? []);

/**
 * @param {number} process As in a state.
 * @returns {Set<number>} The threads that can be chosen with it.
 */
export function threadsOf(process) {
    const threads = page.run?.threads ?? [];
    return new Set(
        THREAD_CHOICES.filter((choice, id) => choice && (!process || PROCESS_CHOICES[threads[id].process] === process)),
    );
}

/** Browsers refuse a page that changes its address 200 times in 10 s, as a key that is held would. */
const QUICK_SAVES = 100;

/** @param {Run} run The first step, and the one after the last. */
export function stepBounds({ begin_ns, end_ns, step_ns }) {
    const first = Math.floor(begin_ns / step_ns);
    return [first, Math.max(first + 1, Math.ceil(end_ns / step_ns))];
}

/**
 * @param {State} state
 * @returns {Span | null}
 */
export function rangeOf({ from, to }) {
    return to ? { start_ns: Math.round(from * 1e9), end_ns: Math.round(to * 1e9) } : null;
}

/**
 * @param {Run} run
 * @param {State} state
 */
function wholeSteps(run, { from, to }) {
    const [first, end] = stepBounds(run);
    const start = Math.max(first, Math.min(end - 1, Math.round((from * 1e9) / run.step_ns)));
    const stop = Math.max(start + 1, Math.min(end, Math.round((to * 1e9) / run.step_ns)));
    return { from: (start * run.step_ns) / 1e9, to: (stop * run.step_ns) / 1e9 };
}

/**
 * An address may have been edited, or be that of another page. What this one lacks is left as at first.
 * @param {State} state
 * @returns {State}
 */
function settle(state) {
    const { run } = page;
    const process = PROCESS_CHOICES[state.process] ?? 0;
    const threads = threadsOf(process);
    const isThread = (/** @type {number} */ id) => threads.has(THREAD_CHOICES[id]);
    const thread = isThread(state.thread) ? THREAD_CHOICES[state.thread] : 0;
    return {
        ...state,
        metric: METRIC_NAMES.includes(state.metric) ? state.metric : FIRST.metric,
        process,
        thread,
        lane: !thread && run?.lanes[state.lane - 1]?.threads.some(isThread) ? state.lane : 0,
        timer: run?.timers.some(({ name }) => name === state.timer) ? state.timer : '',
        ...(run && (state.to || state.from) ? wholeSteps(run, { ...state, to: state.to || Infinity }) : NO_RANGE),
        details: page.functions[state.details - 1] ? state.details : 0,
    };
}

export const NO_RANGE = { from: 0, to: 0 };

function readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(FIRST).map(([name, first]) => {
        const text = given.get(name);
        if (text === null) return [name, first];
        return [name, typeof first === 'string' ? text : typeof first === 'number' ? Number(text) || 0 : true];
    });
    return settle(Object.fromEntries(entries));
}

/** @param {State} state */
function addressOf(state) {
    const first = new Map(Object.entries(FIRST));
    const changed = Object.entries(state).filter(([name, value]) => value !== first.get(name));
    return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value === true ? 1 : value)]))}`;
}

export class Store {
    state = readAddress();
    /** What the last change was a part of. */
    gesture = '';
    saves = 0;
    timer = 0;

    /** @param {(state: State) => void} draw */
    constructor(draw) {
        this.draw = draw;
        addEventListener('popstate', () => {
            clearTimeout(this.timer);
            this.gesture = '';
            draw((this.state = readAddress()));
        });
    }

    /**
     * @param {Partial<State>} changes
     * @param {string} gesture Changes that follow each other with one of these are one step for Back.
     */
    change(changes, gesture = '') {
        const before = addressOf(this.state);
        this.state = settle({ ...this.state, ...changes });
        if (addressOf(this.state) !== before) {
            this.save(!gesture || gesture !== this.gesture);
            this.gesture = gesture;
        }
        this.draw(this.state);
    }

    /** @param {boolean} isStep */
    save(isStep) {
        clearTimeout(this.timer);
        if (!isStep && this.saves >= QUICK_SAVES) {
            this.timer = setTimeout(() => this.save(false), 200);
            return;
        }
        this.saves++;
        setTimeout(() => this.saves--, 10000);
        try {
            history[isStep ? 'pushState' : 'replaceState'](null, '', addressOf(this.state));
        } catch {
            // In a sandboxed frame the page has no address of its own, and works without.
        }
    }
}
