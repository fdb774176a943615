// The charts over time, and the range that the reader selects in them.
import { chosenPeak } from './costs.js';
import { byId, element, freshContext, showTip, themeValue } from './dom.js';
import { choiceOf } from './figures.js';
import { makeLanes } from './lanes.js';
import { METRIC_NAMES, NO_RANGE, PROCESS_CHOICES, rangeOf, stepBounds } from './state.js';
import { describeStates, drawStates, STATE_LANE_HEIGHT, statesLegend } from './states.js';
import { amount } from './units.js';

const LANE_HEIGHT = 32;
const LANE_GAP = 4;
const AXIS_HEIGHT = 18;
const TICK_SPACING = 110;
const KEY_STEPS = 20;

/** @param {Float64Array} heights */
function tallestColumn(heights) {
    return heights.reduce((best, height, column) => (height > heights[best] ? column : best), 0);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Lane} lane
 * @param {number} top
 */
function drawLane(context, { heights, matched, colour }, top) {
    const scale = (LANE_HEIGHT - 3) / (heights[tallestColumn(heights)] || 1);
    const bottom = top + LANE_HEIGHT;
    context.fillStyle = themeValue('well');
    context.fillRect(0, top, heights.length, LANE_HEIGHT);
    context.fillStyle = themeValue(colour);
    context.globalAlpha = 0.35;
    heights.forEach((height, x) => context.fillRect(x, bottom, 1, -height * scale));
    context.globalAlpha = 1;
    heights.forEach((height, x) => height && context.fillRect(x, bottom - height * scale - 1, 1, 1.5));
    context.fillStyle = themeValue('match');
    matched?.forEach((height, x) => context.fillRect(x, bottom, 1, -height * scale));
}

export class Timeline {
    area = byId('charts', HTMLElement);
    canvas = byId('lanes', HTMLCanvasElement);
    /** @type {Lane[]} */
    lanes = [];
    /** What the charts were last drawn for. */
    drawnKey = '';
    /** @type {{ x: number, y: number } | null} Where a drag began. */
    anchor = null;

    /**
     * @param {Run} run
     * @param {Figures} figures
     * @param {(changes: Partial<State>, gesture?: string) => void} change
     */
    constructor(run, figures, change) {
        this.run = run;
        this.figures = figures;
        this.length = run.end_ns - run.begin_ns;
        this.change = change;
        byId('timeline', HTMLElement).hidden = false;
        byId('state-legend', HTMLElement).replaceChildren(...(run.lanes.length ? statesLegend() : []));
        this.canvas.addEventListener('pointerdown', (event) => {
            if (event.button) return;
            this.anchor = { x: event.offsetX, y: event.offsetY };
            this.canvas.setPointerCapture(event.pointerId);
        });
        this.canvas.addEventListener('pointermove', (event) => this.move(event));
        this.canvas.addEventListener('pointerleave', (event) => showTip(event, []));
        this.canvas.addEventListener('pointerup', (event) => this.drop(event.offsetX));
        this.canvas.addEventListener('pointercancel', () => {
            this.anchor = null;
            this.shade(rangeOf(this.figures.state));
        });
        this.area.addEventListener('keydown', (event) => this.press(event));
        new ResizeObserver(() => this.show(this.figures)).observe(this.area);
    }

    /** @param {number} x */
    timeAt(x) {
        return this.run.begin_ns + this.length * Math.max(0, Math.min(1, x / this.area.clientWidth));
    }

    /** Where the threads' lanes begin. */
    get statesTop() {
        return this.lanes.length * (LANE_HEIGHT + LANE_GAP);
    }

    /** @param {number} y */
    laneAt(y) {
        return this.run.lanes[Math.floor((y - this.statesTop) / STATE_LANE_HEIGHT)] ?? null;
    }

    /**
     * @param {number} from
     * @param {number} to
     * @returns {Span | null} Null for a click.
     */
    dragged(from, to) {
        if (Math.abs(to - from) < 3) return null;
        return { start_ns: this.timeAt(Math.min(from, to)), end_ns: this.timeAt(Math.max(from, to)) };
    }

    /**
     * A lane's stretch may have no CPU time at all, so it is shown in wall time.
     * @param {ThreadLane | null | undefined} lane
     * @returns {Partial<State>}
     */
    choose(lane) {
        if (!lane) return { thread: 0, lane: 0 };
        const { metric, process } = this.figures.state;
        const isOne = lane.threads.length === 1;
        return {
            process: lane.threads.some((id) => PROCESS_CHOICES[this.run.threads[id].process] === process) ? process : 0,
            thread: isOne ? lane.threads[0] : 0,
            lane: isOne ? 0 : this.run.lanes.indexOf(lane) + 1,
            metric: metric === 'time' && METRIC_NAMES.includes('wall') ? 'wall' : metric,
        };
    }

    /** That of the chosen threads, or -1. */
    get chosenLane() {
        const { lane, thread } = this.figures.state;
        return lane ? lane - 1 : this.run.lanes.findIndex(({ threads }) => threads.includes(thread));
    }

    /** @param {number} x */
    drop(x) {
        if (!this.anchor) return;
        const range = this.dragged(this.anchor.x, x);
        const lane = this.laneAt(this.anchor.y);
        this.anchor = null;
        const changes = range && { from: range.start_ns / 1e9, to: range.end_ns / 1e9, ...(lane && this.choose(lane)) };
        this.change({ ...(changes ?? NO_RANGE), match: 0 });
    }

    /** @param {Span | null} range */
    shade(range) {
        const marked = byId('marked', HTMLElement);
        marked.hidden = !range;
        if (!range) return;
        marked.style.left = `${(100 * (range.start_ns - this.run.begin_ns)) / this.length}%`;
        marked.style.width = `${(100 * (range.end_ns - range.start_ns)) / this.length}%`;
    }

    /** @param {PointerEvent} event */
    move(event) {
        if (this.anchor !== null) this.shade(this.dragged(this.anchor.x, event.offsetX));
        const column = Math.max(0, Math.min(this.area.clientWidth - 1, Math.floor(event.offsetX)));
        const threads = this.laneAt(event.offsetY);
        const lines = threads
            ? describeStates(this.run, threads, this.timeAt(column))
            : this.lanes.map((lane) => element('span', '', `${lane.label}: ${lane.describe(column)}`));
        showTip(event, [element('strong', '', amount('nanoseconds', this.timeAt(column))), ...lines]);
    }

    /** @param {KeyboardEvent} event The arrows move the range, or with Shift its end, and choose a lane. */
    press(event) {
        const down = Number(event.key === 'ArrowDown') - Number(event.key === 'ArrowUp');
        const across = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
        if (!(down || across) || event.altKey || event.metaKey) return;
        event.preventDefault();
        const { lanes, step_ns } = this.run;
        if (down) {
            this.change(this.choose(lanes[Math.min(lanes.length - 1, this.chosenLane + down)]), 'keyed');
            return;
        }
        const [first, last] = stepBounds(this.run);
        const stride = Math.ceil((last - first) / KEY_STEPS);
        const range = rangeOf(this.figures.state);
        let start = range ? range.start_ns / step_ns : first;
        let length = range ? range.end_ns / step_ns - start : stride;
        if (range && event.shiftKey) length = Math.max(1, length + across * stride);
        else if (range) start = Math.max(first, Math.min(last - length, start + across * stride));
        this.change({ from: (start * step_ns) / 1e9, to: ((start + length) * step_ns) / 1e9, match: 0 }, 'keyed');
    }

    /** @param {Figures} figures */
    show(figures) {
        const { state, metric } = (this.figures = figures);
        const width = this.area.clientWidth;
        const { className } = document.documentElement;
        const key = [width, className, state.metric, state.search, choiceOf({ ...state, ...NO_RANGE })].join();
        this.shade(rangeOf(state));
        if (key === this.drawnKey) return;
        this.drawnKey = key;
        this.lanes = makeLanes(this.run, figures, width);
        const threads = this.run.lanes;
        const axisTop = this.statesTop + (threads.length ? threads.length * STATE_LANE_HEIGHT - 2 : -LANE_GAP);
        const context = freshContext(this.canvas, width, axisTop + AXIS_HEIGHT);
        this.lanes.forEach((lane, index) => drawLane(context, lane, index * (LANE_HEIGHT + LANE_GAP)));
        threads.forEach((lane, index) => {
            context.globalAlpha = this.chosenLane < 0 || this.chosenLane === index ? 1 : 0.3;
            drawStates(context, this.run, lane, this.statesTop + index * STATE_LANE_HEIGHT, width);
        });
        context.globalAlpha = 1;
        this.drawAxis(context, width, axisTop);
        const peak = chosenPeak(metric, state);
        context.fillStyle = themeValue('ink');
        if (peak?.time_ns)
            context.fillRect((width * (peak.time_ns - this.run.begin_ns)) / this.length, 0, 1.5, this.statesTop);
        const labels = this.lanes.map((lane) => {
            const most = element('span', 'muted', `up to ${lane.describe(tallestColumn(lane.heights))}`);
            const label = element('div', '', element('span', '', lane.label), most);
            label.style.height = `${LANE_HEIGHT + LANE_GAP}px`;
            return label;
        });
        const names = threads.map(({ label }) => {
            const name = element('span', 'thread', label);
            name.style.height = `${STATE_LANE_HEIGHT}px`;
            name.title = label;
            return name;
        });
        byId('lane-labels', HTMLElement).replaceChildren(...labels, ...names);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} top
     */
    drawAxis(context, width, top) {
        const { begin_ns, end_ns } = this.run;
        const least = (this.length * TICK_SPACING) / width;
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
        const decimals = Math.max(0, Math.min(9, Math.ceil(9 - Math.log10(step))));
        context.font = `11px ${themeValue('text-font')}`;
        context.fillStyle = themeValue('muted');
        for (let tick = 0; tick * TICK_SPACING < width; tick++) {
            const time = (Math.ceil(begin_ns / step) + tick) * step;
            if (time >= end_ns) break;
            const x = Math.round(((time - begin_ns) / this.length) * width);
            const label = `${(time / 1e9).toFixed(decimals)} s`;
            context.fillRect(x, top, 1, 5);
            if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, top + 10);
        }
    }
}
