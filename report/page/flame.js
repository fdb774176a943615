// The flame graph: layout, drawing, pointer and keys. Only the rows in view are drawn.
import { boxKey, groupBox, pathTo } from './boxes.js';
import { palette } from './colours.js';
import { page, remember } from './data.js';
import { byId, freshContext, showTip, themeValue } from './dom.js';
import { boxName, describeBox, fitName, relativeChange } from './words.js';

const ROW_HEIGHT = 19;
const NARROWEST = 1;
const GROUP_MEMBERS = 200;
const GROUP_WIDTH = 40;
const PADDING = 4;

/** @typedef {{ box: Box, x: number, width: number }} Placed */

/**
 * Narrow children go into groups, which are small enough that zooming to one shows what is in it.
 * @param {Placed[]} row
 * @param {Placed} parent
 * @param {number} scale Pixels for each unit of value.
 */
function placeChildren(row, { box: parent, x }, scale) {
    const children = parent.children();
    let first = 0;
    let width = 0;
    children.forEach((child, index) => {
        const span = child.values[0] * scale;
        const full = index - first >= GROUP_MEMBERS && width >= GROUP_WIDTH;
        width += span;
        if (width < NARROWEST || (span < NARROWEST && !full && index < children.length - 1)) return;
        const count = index + 1 - first;
        const box = count === 1 ? child : groupBox(child.parent ?? parent, (parent.first ?? 0) + first, count);
        row.push({ box, x, width });
        x += width;
        width = 0;
        first = index + 1;
    });
}

/**
 * @param {Box} zoomed If it is a group, its members take its row.
 * @param {number} width
 * @returns {Placed[][]} By depth, from left to right.
 */
function layOut(zoomed, width) {
    if (!zoomed.values[0]) return [];
    const rows = pathTo(zoomed).map((box) => [{ box, x: 0, width }]);
    let parents = rows[rows.length - 1];
    if (zoomed.first !== undefined) rows.pop();
    for (;;) {
        /** @type {Placed[]} */
        const row = [];
        for (const parent of parents) placeChildren(row, parent, width / zoomed.values[0]);
        if (!row.length) return rows;
        rows.push(row);
        parents = row.filter(({ box }) => box.first === undefined);
    }
}

export class Flame {
    scroller = byId('flame', HTMLElement);
    canvas = byId('boxes', HTMLCanvasElement);
    outline = byId('outline', HTMLElement);
    layOut = remember(layOut);
    /** @type {Placed[][]} */
    rows = [];
    /** What the graph was last scrolled to. */
    aim = '';

    /**
     * @param {Figures} figures
     * @param {(changes: Partial<State>) => void} change
     */
    constructor(figures, change) {
        this.figures = figures;
        this.change = change;
        /** The keyboard's place. */
        this.cursor = figures.root;
        this.canvas.addEventListener('mousemove', (event) => this.hover(event, this.boxAt(event)));
        this.canvas.addEventListener('mouseleave', (event) => this.hover(event, null));
        this.canvas.addEventListener('click', (event) => {
            this.zoom(this.boxAt(event));
            this.hover(event, null);
        });
        this.scroller.addEventListener('scroll', () => this.draw());
        this.scroller.addEventListener('keydown', (event) => this.press(event));
        new ResizeObserver(() => this.show(this.figures)).observe(this.scroller);
    }

    /** @param {Box | null} box */
    zoom(box) {
        if (box) this.change({ zoom: boxKey(box), details: box.func + 1, match: 0 });
    }

    /** @param {Figures} figures */
    show(figures) {
        const { zoomed, found, state } = (this.figures = figures);
        const { clientWidth, clientHeight } = this.scroller;
        this.rows = this.layOut(zoomed, clientWidth);
        byId('extent', HTMLElement).style.height = `${this.rows.length * ROW_HEIGHT}px`;
        const isPlaced = (/** @type {Box} */ box) => Boolean(this.placed(box)) && box.depth >= zoomed.depth;
        const match = state.match ? found[state.match - 1] : found.find(isPlaced);
        const target = match ?? (zoomed.first === undefined ? zoomed : this.rows[zoomed.depth][0].box);
        const aim = `${state.inverted} ${boxKey(target)}`;
        const top = target.depth * ROW_HEIGHT;
        if (aim !== this.aim) this.scroller.scrollTop = top > clientHeight * 0.75 ? top - clientHeight / 4 : 0;
        this.aim = aim;
        this.scroller.classList.toggle('searching', Boolean(match));
        this.point(target);
        this.draw();
    }

    draw() {
        const { clientWidth, clientHeight, scrollTop } = this.scroller;
        const { zoomed, matches, kept } = this.figures;
        const context = freshContext(this.canvas, clientWidth, clientHeight);
        context.font = `12px ${themeValue('code-font')}`;
        const letterWidth = context.measureText('m').width;
        const [colours, ink, narrow] = [palette(), themeValue('box-ink'), themeValue('box-narrow')];
        /** @param {Box} box */
        const colourOf = (box) => {
            if (box.first !== undefined) return narrow;
            if (page.comparison) return colours.ofChange(relativeChange(box.values, !box.parent));
            return matches?.[box.func] ? colours.match : colours.ofFunction(page.functions[box.func]);
        };
        const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
        for (let depth = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)); depth < end; depth++) {
            const y = depth * ROW_HEIGHT - scrollTop;
            for (const { box, x, width } of this.rows[depth]) {
                const faint = depth < zoomed.depth || (matches && !box.isIn(kept));
                const left = Math.round(x);
                context.globalAlpha = faint ? 0.3 : 1;
                context.fillStyle = colourOf(box);
                context.fillRect(left, y, Math.max(1, Math.round(x + width) - left - 1), ROW_HEIGHT - 1);

                const room = Math.floor((width - 2 * PADDING) / letterWidth);
                if (room < 3) continue;
                context.globalAlpha = faint || box.first !== undefined ? 0.7 : 1;
                context.fillStyle = ink;
                context.fillText(fitName(boxName(box), room), left + PADDING, y + ROW_HEIGHT / 2, width - PADDING);
            }
        }
    }

    /** @param {MouseEvent} event */
    boxAt({ offsetX, offsetY }) {
        const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box ?? null;
    }

    /**
     * @param {MouseEvent} event
     * @param {Box | null} box
     */
    hover(event, box) {
        this.scroller.classList.toggle('hovering', Boolean(box));
        this.placeOutline(box ?? this.cursor);
        showTip(event, box ? describeBox(this.figures, box) : []);
    }

    /** @param {Box} box */
    placed(box) {
        return this.rows[box.depth]?.find((candidate) => candidate.box === box);
    }

    /** @param {Box} box */
    placeOutline(box) {
        const placed = this.placed(box);
        this.outline.hidden = !placed;
        Object.assign(this.outline.style, {
            left: `${placed?.x}px`,
            width: `${placed?.width}px`,
            top: `${box.depth * ROW_HEIGHT}px`,
            height: `${ROW_HEIGHT - 1}px`,
        });
    }

    /** @param {Box} box */
    point(box) {
        this.cursor = box;
        this.placeOutline(box);
        byId('status', HTMLElement).replaceChildren(...describeBox(this.figures, box));
    }

    /** @param {Box | null | undefined} box */
    move(box) {
        if (!box) return;
        const { scrollTop, clientHeight } = this.scroller;
        const top = box.depth * ROW_HEIGHT;
        this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 3 * ROW_HEIGHT - clientHeight));
        this.point(box);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { cursor } = this;
        /** @param {number} depth */
        const boxes = (depth) => this.rows[depth]?.map(({ box }) => box) ?? [];
        const row = boxes(cursor.depth);
        /** @type {Record<string, (() => void) | undefined>} */
        const actions = {
            ArrowLeft: () => this.move(row[row.indexOf(cursor) - 1]),
            ArrowRight: () => this.move(row[row.indexOf(cursor) + 1]),
            ArrowUp: () => this.move(cursor.parent),
            ArrowDown: () => this.move(boxes(cursor.depth + 1).find(({ parent }) => parent === cursor)),
            Enter: () => this.zoom(cursor),
            Backspace: () => this.zoom(this.figures.zoomed.parent),
        };
        const action = actions[event.key];
        if (!action || event.altKey || event.metaKey || event.ctrlKey) return;
        event.preventDefault();
        action();
    }
}
