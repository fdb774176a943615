// The menus of metric, process, thread and timer, which edit a Choice.
import { byId } from './dom.js';

/**
 * @param {HTMLSelectElement} menu
 * @param {string} all
 * @param {{ id: number, label: string }[]} entries
 */
function fillMenu(menu, all, entries) {
    menu.replaceChildren(new Option(all, '-1'));
    for (const { id, label } of entries) menu.append(new Option(label, String(id)));
}

/**
 * @param {Profile} profile
 * @param {number} chosen A process, or -1.
 */
function threadEntries({ threads }, chosen) {
    const entries = threads.map(({ name, tid, process }, id) => ({
        id,
        process,
        label: tid ? `${name} (${tid})` : name,
    }));
    return entries.filter(({ process }) => chosen < 0 || process === chosen);
}

/** @param {Profile} profile */
function timerEntries({ timers }) {
    /** @type {{ id: number, label: string }[]} */
    const entries = [];
    timers.forEach(({ name, parent }, id) => {
        entries.push({ id, label: parent === null ? name : `${entries[parent].label.slice(-80)} › ${name}` });
    });
    return entries;
}

/**
 * A menu with nothing to choose stays hidden.
 * @param {Source} source
 * @param {Choice} choice
 * @param {() => void} onChange
 */
export function setUpMenus({ measures, profile }, choice, onChange) {
    /**
     * @param {'measure' | 'process' | 'thread' | 'timer'} name
     * @param {boolean} shown
     */
    const connect = (name, shown) => {
        const menu = byId(name, HTMLSelectElement);
        menu.hidden = !shown;
        menu.addEventListener('change', () => {
            choice[name] = Number(menu.value);
            if (profile && name === 'process') {
                choice.thread = -1;
                fillMenu(byId('thread', HTMLSelectElement), 'all threads', threadEntries(profile, choice.process));
            }
            onChange();
        });
        return menu;
    };
    connect('measure', measures.length > 1).append(...measures.map(({ name }, id) => new Option(name, String(id))));
    if (!profile) return;
    const processes = profile.processes.map((process, id) => ({
        id,
        label: `${process.label} ${process.arguments.slice(0, 120)}`.trim(),
    }));
    fillMenu(connect('process', processes.length > 1), 'all processes', processes);
    fillMenu(connect('thread', profile.threads.length > 1), 'all threads', threadEntries(profile, -1));
    fillMenu(connect('timer', profile.timers.length > 0), 'all timers', timerEntries(profile));
}
