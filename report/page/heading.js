// The title, the total and the notes.
import { chosenPeak, eachGroup, groupSpan } from './costs.js';
import { page } from './data.js';
import { byId, element } from './dom.js';
import { choiceOf } from './figures.js';
import { rangeOf } from './state.js';
import { amount, moment, percentage } from './units.js';
import { valueText } from './words.js';

export function showTitle() {
    const { title, run, comparison, filters } = page;
    const hosts = [...new Set(run?.processes.flatMap((process) => (process ? [process.host] : [])))];
    const facts = [
        filters && `with ${filters}`,
        comparison?.sides.map(({ path }) => path).join(' → '),
        run && amount('nanoseconds', run.end_ns - run.begin_ns),
        hosts.length > 1 ? `${hosts.length} hosts` : hosts[0],
        run && new Date(run.start_unix_ms).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' }),
    ];
    document.title = `${title} · ringprof`;
    byId('title', HTMLElement).textContent = title;
    byId('subtitle', HTMLElement).textContent = facts.filter(Boolean).join(' · ');
    byId(comparison ? 'change-legend' : 'code-legend', HTMLElement).hidden = false;
}

/** @param {Figures} figures */
function metricTitle({ metric, state, matches, all }) {
    const { title, memory, estimated, unit } = metric;
    const holders = chosenPeak(metric, state)?.processes ?? [];
    const processes = page.run?.processes ?? [];
    const whose = holders.length > 1 ? `${holders.length} processes` : processes[holders[0]]?.label;
    const isKindOfMemory = memory && metric.name !== 'resident' && (memory !== 'heap' || page.comparison);
    return [
        metric.name === 'live' && state.from ? 'live bytes gained' : title,
        isKindOfMemory && ` (${memory})`,
        processes.length > 2 && whose && ` of ${whose}`,
        estimated && ', estimated',
        matches && !page.comparison && `, of ${amount(unit, all.totals[0][0])}`,
    ]
        .filter(Boolean)
        .join('');
}

/** @param {Figures} figures */
function sliceNote({ metric, state }) {
    const { run } = page;
    const range = rangeOf(state);
    if (!run || !range || !metric.by_slice || metric.peaks) return '';
    let [start, end] = [Infinity, 0];
    eachGroup(metric, state, (table, group) => {
        const span = groupSpan(run, table, group);
        [start, end] = [Math.min(start, span.start_ns), Math.max(end, span.end_ns)];
    });
    const slack = (range.end_ns - range.start_ns) / 10;
    if (!end) return `a range takes the time slices whose middle is in it, and none of them has ${metric.title}`;
    if (start >= range.start_ns - slack && end <= range.end_ns + slack) return '';
    return `the time slices nearest to that range cover ${moment(start)} to ${moment(end)}`;
}

/** @param {Figures} figures */
function mergedNote({ merged, all, isShort }) {
    const share = percentage(merged, all.totals[0][0]);
    const harm = isShort ? ', so a total with ≥ and a search may lack some of it' : '';
    return merged
        ? `to keep the page small, [merged] stands for frames of the lightest stacks, which have ${share}${harm}; ` +
              'an export with --process, --thread, --from or --focus keeps more'
        : '';
}

/** @param {Figures} figures */
export function showHeading(figures) {
    const { metric, state, kept, matches, merged } = figures;
    const totals = kept.totals.map((total) => total[0]);
    const total = page.comparison ? valueText(figures, totals, !matches) : amount(metric.unit, totals[0]);
    byId('total', HTMLElement).textContent = (matches && merged ? '≥ ' : '') + total;
    byId('measure-title', HTMLElement).textContent = metricTitle(figures);
    const sides = page.comparison?.sides.flatMap(({ notes }, side) =>
        [...notes, ...page.metrics[side].notes].map((note) => `${side ? 'new' : 'base'}: ${note}`),
    );
    const own = [...(page.run?.notes ?? []), ...metric.notes.slice(choiceOf(state) ? metric.passing_notes : 0)];
    const notes = new Set([mergedNote(figures), sliceNote(figures), ...(sides ?? own)].filter(Boolean));
    byId('notes', HTMLElement).replaceChildren(...[...notes].map((note) => element('li', '', note)));
}
