// Keeps the headline, the timeline, the flame graph and the table in step with what the reader has chosen.
import { calleeBox, callerBox } from './boxes.js';
import { palette } from './colours.js';
import { byId, element } from './dom.js';
import { Flame } from './flame.js';
import { makeLanes } from './lanes.js';
import { noiseOf } from './sources.js';
import { matchedValues, matchFunctions, sumFunctions } from './stacks.js';
import { FunctionTable } from './table.js';
import { Timeline } from './timeline.js';
import { amount, percentage } from './units.js';
import { changeText, comparisonColumns, describeFunction, profileColumns, relativeChange } from './words.js';

export class Views {
    /** @type {Choice} */
    choice = { measure: 0, process: -1, thread: -1, timer: -1, lane: null, range: null };
    inverted = false;
    /** @type {Uint8Array | null} By function; null with no search. */
    matches = null;
    /** @type {Sum[]} */
    sums = [];
    colours = palette();
    searchField = byId('search', HTMLInputElement);

    /** @param {Source} source */
    constructor(source) {
        this.source = source;
        this.stacks = source.stacks(this.choice);
        this.table = new FunctionTable((func) => this.toggleSearch(`"${source.functions[func].name}"`));
        this.timeline = this.makeTimeline(source.profile);
        /** @type {import('./flame.js').Looks} */
        const looks = {
            name: (box) => this.infoOf(box).name,
            colour: (box) => this.colourOf(box),
            faint: (box) => this.matches !== null && !this.matches[box.func],
            describe: (box) => describeFunction(this.infoOf(box), this.figures(box.values, this.noise(box))),
        };
        this.flame = new Flame(calleeBox(this.stacks), looks, () => this.showZoom());
        this.showStacks();
    }

    /** @param {Profile | null} profile */
    makeTimeline(profile) {
        if (!profile?.slices.length || profile.end_ns <= profile.begin_ns) return null;
        byId('timeline', HTMLElement).hidden = false;
        return new Timeline(
            profile,
            (width) => makeLanes(profile, { ...this.choice, lane: null }, this.matches, width),
            (range, lane) => {
                this.choice.range = range;
                this.choice.lane = lane;
                if (lane && this.measure.name === 'time') this.showWallTime();
                this.update();
            },
        );
    }

    /** A lane's stretch may have no CPU time at all. */
    showWallTime() {
        const wall = this.source.measures.findIndex(({ name }) => name === 'wall');
        if (wall >= 0) this.choice.measure = byId('measure', HTMLSelectElement).selectedIndex = wall;
    }

    get measure() {
        return this.source.measures[this.choice.measure];
    }

    /** @param {Box} box */
    infoOf(box) {
        const name = box.members ? `${amount('count', box.members)} more` : 'all';
        return this.source.functions[box.func] ?? { name, module: '', file: '', line: 0 };
    }

    /** @param {Box} box */
    noise({ parent, values }) {
        const { comparison } = this.source;
        return !comparison ? 0 : parent ? noiseOf(comparison, values) : comparison.total_noise;
    }

    /** @param {Box} box */
    colourOf(box) {
        if (this.source.comparison) return this.colours.ofChange(relativeChange(box.values, this.noise(box)));
        return this.matches?.[box.func] ? this.colours.match : this.colours.ofFunction(this.infoOf(box));
    }

    /**
     * @param {number[]} values
     * @param {number} noise
     */
    figures(values, noise) {
        if (this.source.comparison) return changeText(this.measure.unit, values, noise);
        return `${amount(this.measure.unit, values[0])} (${percentage(values[0], this.stacks.totals[0][0])})`;
    }

    /** Follows a change of `choice`. */
    update() {
        this.stacks = this.source.stacks(this.choice);
        this.showStacks();
    }

    showStacks() {
        this.sums = sumFunctions(this.stacks, this.source.functions.length);
        this.showMatches();
        this.showFlame(true);
        const { root } = this.flame;
        const { unit, title, notes } = this.measure;
        const total = this.source.comparison
            ? this.figures(root.values, this.noise(root))
            : amount(unit, root.values[0]);
        byId('total', HTMLElement).textContent = total;
        byId('measure-title', HTMLElement).textContent = title;
        byId('notes', HTMLElement).replaceChildren(...notes.map((note) => element('li', '', note)));
        byId('empty', HTMLElement).hidden = root.values[0] > 0;
        this.showRange();
    }

    showRange() {
        const { range, measure, lane } = this.choice;
        const chip = byId('range', HTMLButtonElement);
        chip.hidden = !range;
        if (!range) return;
        const decimals = (this.source.profile?.step_ns ?? 0) % 1e7 ? 3 : 2;
        const [from, to] = [range.start_ns, range.end_ns].map((time) => `${(time / 1e9).toFixed(decimals)} s`);
        const span = `${from} to ${to}${lane ? `, ${lane.label}` : ''}`;
        const applies = this.source.profile?.metrics[measure].over_time;
        chip.textContent = applies ? span : `${span}: no effect on ${this.measure.name}`;
    }

    /** @param {boolean} keepZoom */
    showFlame(keepZoom) {
        this.flame.show(this.inverted ? callerBox(this.stacks) : calleeBox(this.stacks), keepZoom);
    }

    showZoom() {
        const { zoomed } = this.flame;
        const chip = byId('zoom', HTMLButtonElement);
        chip.hidden = !zoomed.parent;
        chip.textContent = this.infoOf(zoomed).name;
    }

    showMatches() {
        const { matches, stacks } = this;
        const { functions, comparison } = this.source;
        const sums = matches ? this.sums.filter(({ func }) => matches[func]) : this.sums;
        let text = '';
        if (matches) {
            const values = matchedValues(stacks, matches);
            const figures = this.figures(values, comparison ? noiseOf(comparison, values) : 0);
            text = sums.length ? `${figures} in ${sums.length} function${sums.length > 1 ? 's' : ''}` : 'no match';
        }
        byId('matched', HTMLElement).textContent = text;
        const columns = comparison
            ? comparisonColumns(functions, comparison)
            : profileColumns(functions, this.measure.unit, stacks.totals[0][0]);
        this.table.show(columns, sums);
        this.timeline?.draw();
    }

    /** @param {boolean} inverted */
    invert(inverted) {
        this.inverted = inverted;
        byId('upright', HTMLElement).ariaPressed = String(!inverted);
        byId('inverted', HTMLElement).ariaPressed = String(inverted);
        this.showFlame(false);
    }

    /** Follows a change of the search field. */
    search() {
        const text = this.searchField.value.trim();
        this.matches = text ? matchFunctions(this.source.functions, text) : null;
        this.showMatches();
        this.flame.draw();
    }

    /** @param {string} text */
    toggleSearch(text) {
        this.searchField.value = this.searchField.value === text ? '' : text;
        this.search();
        this.flame.scroller.focus();
    }

    /** Follows a change of theme. */
    repaint() {
        this.colours = palette();
        this.timeline?.draw();
        this.flame.draw();
    }
}
