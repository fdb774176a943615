// The tabs under the graph.
import { page, remember } from './data.js';
import { showDetails } from './details.js';
import { byId, element } from './dom.js';
import { functionListing } from './functions.js';
import { leakListing } from './leaks.js';
import { processListing } from './processes.js';
import { RowTable } from './table.js';
import { waitListing } from './waits.js';

/** @type {{ name: string, list: (figures: Figures) => Listing<any>, isThere: unknown }[]} */
const TABS = [
    { name: 'Functions', list: functionListing, isThere: true },
    { name: 'Leaks', list: leakListing, isThere: page.run?.leaks },
    { name: 'Waits', list: waitListing, isThere: page.run?.waits },
    { name: 'Processes', list: processListing, isThere: page.run && page.run.processes.length > 2 },
].filter(({ isThere }) => isThere);

/**
 * @param {(changes: Partial<State>) => void} change
 * @returns {(figures: Figures) => void} What draws them.
 */
export function setUpTabs(change) {
    const table = new RowTable(change);
    const buttons = TABS.map(({ name }) => {
        const button = element('button', '', name);
        button.id = `tab-${name.toLowerCase()}`;
        button.addEventListener('click', () => change({ tab: name, sort: '', folded: false }));
        return button;
    });
    byId('tabs', HTMLElement).append(...buttons);
    /** @type {Figures} */
    let figures;
    // Both follow from `kept`, and a zoom must not move the table's rows.
    const listingOf = remember((/** @type {number} */ tab, /** @type {Stacks} */ kept) =>
        TABS[tab].list({ ...figures, kept }),
    );
    const details = remember((/** @type {number} */ id, /** @type {Stacks} */ kept) =>
        showDetails({ ...figures, kept }, id - 1, change),
    );
    return (latest) => {
        const { state, kept } = (figures = latest);
        const tab = Math.max(
            0,
            TABS.findIndex(({ name }) => name === state.tab),
        );
        buttons.forEach((button, index) => (button.ariaPressed = String(index === tab && !state.folded)));
        table.scroller.hidden = state.folded;
        byId('fold', HTMLElement).ariaExpanded = String(!state.folded);
        if (!state.folded) table.show(listingOf(tab, kept), state);
        details(state.details, kept);
    };
}

/** @param {State} state */
export function nextTab({ tab }) {
    return TABS[(TABS.findIndex(({ name }) => name === tab) + 1) % TABS.length].name;
}
