// The lanes of the threads, coloured by state.
import { element, themeValue } from './dom.js';

export const STATE_LANE_HEIGHT = 16;

/** From the bottom of a lane up. */
const STATES = /** @type {const} */ ([
    ['running', 'running'],
    ['ready', 'waiting for a CPU'],
    ['blocked', 'blocked'],
]);

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Run} run
 * @param {ThreadLane} lane
 * @param {number} top
 * @param {number} width
 */
export function drawStates(context, { begin_ns, end_ns, step_ns }, lane, top, width) {
    const height = STATE_LANE_HEIGHT - 2;
    /** @param {number} step */
    const edge = (step) => Math.round((width * (step * step_ns - (begin_ns % step_ns))) / (end_ns - begin_ns));
    const stacked = new Float64Array(lane.running.length);
    for (const [state] of STATES) {
        context.fillStyle = themeValue(`state-${state}`);
        lane[state].forEach((percent, step) => {
            const bottom = top + height * (1 - stacked[step] / 100);
            context.fillRect(edge(step), bottom, edge(step + 1) - edge(step), (-height * percent) / 100);
            stacked[step] += percent;
        });
    }
}

/**
 * @param {Run} run
 * @param {ThreadLane} lane
 * @param {number} time
 */
export function describeStates({ begin_ns, step_ns }, lane, time) {
    const step = Math.min(lane.running.length - 1, Math.floor(time / step_ns) - Math.floor(begin_ns / step_ns));
    const shares = STATES.map(([state, words]) => element('span', '', `${words}: ${lane[state][step]}%`));
    return [element('span', '', lane.label), ...shares];
}

/** @returns {HTMLElement[]} */
export function statesLegend() {
    return STATES.map(([state, words]) => element('span', '', element('i', `state ${state}`), words));
}
