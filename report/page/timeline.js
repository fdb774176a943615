// The charts over time, and the range that the reader selects in them.
import { byId, element, freshContext, showTip, themeValue } from './dom.js';
import { isInRange } from './sources.js';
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
    /** @type {Span | null} */
    range = null;
    /** @type {number | null} Where a drag began. */
    anchor = null;
    /** @type {ThreadLane | null} The one in which the latest drag began. */
    lane = null;

    /**
     * @param {Profile} profile
     * @param {(width: number) => Lane[]} makeLanes
     * @param {(range: Span | null, lane: ThreadLane | null) => void} onRange
     */
    constructor(profile, makeLanes, onRange) {
        this.profile = profile;
        this.length = profile.end_ns - profile.begin_ns;
        this.makeLanes = makeLanes;
        this.onRange = onRange;
        this.canvas.addEventListener('pointerdown', (event) => {
            if (event.button) return;
            this.anchor = event.offsetX;
            this.lane = this.laneAt(event.offsetY);
            this.canvas.setPointerCapture(event.pointerId);
        });
        this.canvas.addEventListener('pointermove', (event) => this.move(event));
        this.canvas.addEventListener('pointerleave', (event) => showTip(event, []));
        this.canvas.addEventListener('pointerup', (event) => {
            if (this.anchor !== null) this.select(this.dragged(this.anchor, event.offsetX));
            this.anchor = null;
        });
        this.area.addEventListener('keydown', (event) => this.press(event));
        addEventListener('resize', () => this.draw());
    }

    /** @param {number} x */
    timeAt(x) {
        return this.profile.begin_ns + this.length * Math.max(0, Math.min(1, x / this.area.clientWidth));
    }

    /** Where the threads' lanes begin. */
    get statesTop() {
        return this.lanes.length * (LANE_HEIGHT + LANE_GAP);
    }

    /** @param {number} y */
    laneAt(y) {
        return this.profile.lanes[Math.floor((y - this.statesTop) / STATE_LANE_HEIGHT)] ?? null;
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
     * The range becomes whole steps. Where costs are only known by slice, it becomes the slices in it, or the one
     * around it.
     * @param {Span} range
     * @returns {Span}
     */
    snap(range) {
        const { slices, step_ns } = this.profile;
        if (step_ns) {
            const start_ns = Math.round(range.start_ns / step_ns) * step_ns;
            return { start_ns, end_ns: Math.max(Math.round(range.end_ns / step_ns) * step_ns, start_ns + step_ns) };
        }
        let chosen = slices.filter((slice) => isInRange(slice, range));
        if (!chosen.length) chosen = slices.filter((slice) => isInRange(range, slice));
        if (!chosen.length) return range;
        return chosen.reduce((a, b) => ({
            start_ns: Math.min(a.start_ns, b.start_ns),
            end_ns: Math.max(a.end_ns, b.end_ns),
        }));
    }

    /** @param {Span | null} range */
    select(range) {
        this.range = range && this.snap(range);
        this.lane = range && this.lane;
        this.shade(this.range);
        this.onRange(this.range, this.lane);
    }

    /** @param {Span | null} range */
    shade(range) {
        const marked = byId('marked', HTMLElement);
        marked.hidden = !range;
        if (!range) return;
        marked.style.left = `${(100 * (range.start_ns - this.profile.begin_ns)) / this.length}%`;
        marked.style.width = `${(100 * (range.end_ns - range.start_ns)) / this.length}%`;
    }

    /** @param {PointerEvent} event */
    move(event) {
        if (this.anchor !== null) this.shade(this.dragged(this.anchor, event.offsetX));
        const column = Math.max(0, Math.min(this.area.clientWidth - 1, Math.floor(event.offsetX)));
        const threads = this.laneAt(event.offsetY);
        const lines = threads
            ? describeStates(this.profile, threads, this.timeAt(column))
            : this.lanes.map((lane) => element('span', '', `${lane.label}: ${lane.describe(column)}`));
        showTip(event, [element('strong', '', amount('nanoseconds', this.timeAt(column))), ...lines]);
    }

    /** @param {KeyboardEvent} event The arrows move the range, or with Shift its end, and choose a lane. */
    press(event) {
        const down = Number(event.key === 'ArrowDown') - Number(event.key === 'ArrowUp');
        if (down && this.range) {
            event.preventDefault();
            const { lanes } = this.profile;
            this.lane = lanes[Math.min(lanes.length - 1, (this.lane ? lanes.indexOf(this.lane) : -1) + down)] ?? null;
            this.select(this.range);
        }
        const direction = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
        if (!direction || event.altKey || event.metaKey) return;
        event.preventDefault();
        const { begin_ns, end_ns, slices } = this.profile;
        const step = this.length / Math.max(1, Math.min(KEY_STEPS, slices.length));
        let start = this.range?.start_ns ?? begin_ns;
        let length = this.range ? this.range.end_ns - start : step;
        if (this.range && event.shiftKey) length = Math.max(step, length + direction * step);
        else if (this.range) start = Math.max(begin_ns, Math.min(end_ns - length, start + direction * step));
        this.select({ start_ns: start, end_ns: Math.min(end_ns, start + length) });
    }

    draw() {
        const width = this.area.clientWidth;
        this.lanes = this.makeLanes(width);
        const threads = this.profile.lanes;
        const axisTop = this.statesTop + (threads.length ? threads.length * STATE_LANE_HEIGHT - 2 : -LANE_GAP);
        const context = freshContext(this.canvas, width, axisTop + AXIS_HEIGHT);
        this.lanes.forEach((lane, index) => drawLane(context, lane, index * (LANE_HEIGHT + LANE_GAP)));
        threads.forEach((lane, index) => {
            context.globalAlpha = !this.lane || this.lane === lane ? 1 : 0.3;
            drawStates(context, this.profile, lane, this.statesTop + index * STATE_LANE_HEIGHT, width);
        });
        context.globalAlpha = 1;
        this.drawAxis(context, width, axisTop);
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
        byId('state-legend', HTMLElement).replaceChildren(...(threads.length ? statesLegend() : []));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} top
     */
    drawAxis(context, width, top) {
        const { begin_ns, end_ns } = this.profile;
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
