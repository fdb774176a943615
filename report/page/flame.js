// The flame graph: layout, drawing, pointer and keys. Only the rows in view are drawn.
import { findLike, groupBox, pathTo } from './boxes.js';
import { byId, freshContext, showTip, themeValue } from './dom.js';

const ROW_HEIGHT = 19;
const NARROWEST = 1;
const GROUP_MEMBERS = 200;
const GROUP_WIDTH = 40;
const PADDING = 4;

/**
 * @typedef {{ box: Box, x: number, width: number }} Placed
 * @typedef {object} Looks
 * @property {(box: Box) => string} name
 * @property {(box: Box) => string} colour
 * @property {(box: Box) => boolean} faint
 * @property {(box: Box) => HTMLElement[]} describe
 */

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
        const box = index === first ? child : groupBox(child.parent ?? parent, children.slice(first, index + 1));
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
    const rows = pathTo(zoomed).map((box) => [{ box, x: 0, width }]);
    let parents = rows[rows.length - 1];
    if (zoomed.members) rows.pop();
    for (;;) {
        /** @type {Placed[]} */
        const row = [];
        for (const parent of parents) placeChildren(row, parent, width / zoomed.values[0]);
        if (!row.length) return rows;
        rows.push(row);
        parents = row.filter(({ box }) => !box.members);
    }
}

export class Flame {
    scroller = byId('flame', HTMLElement);
    canvas = byId('boxes', HTMLCanvasElement);
    outline = byId('outline', HTMLElement);
    /** @type {Placed[][]} */
    rows = [];

    /**
     * @param {Box} root
     * @param {Looks} looks
     * @param {() => void} onZoom
     */
    constructor(root, looks, onZoom) {
        this.looks = looks;
        this.onZoom = onZoom;
        this.root = this.zoomed = this.cursor = root;
        this.canvas.addEventListener('mousemove', (event) => this.hover(event, this.boxAt(event)));
        this.canvas.addEventListener('mouseleave', (event) => this.hover(event, null));
        this.canvas.addEventListener('click', (event) => {
            this.zoom(this.boxAt(event) ?? this.zoomed);
            this.hover(event, null);
        });
        this.scroller.addEventListener('scroll', () => this.draw());
        this.scroller.addEventListener('keydown', (event) => this.press(event));
        new ResizeObserver(() => this.arrange()).observe(this.scroller);
    }

    /**
     * @param {Box} root
     * @param {boolean} keepZoom
     */
    show(root, keepZoom) {
        this.root = root;
        if (!keepZoom) this.scroller.scrollTop = 0;
        this.zoom(keepZoom ? findLike(root, this.zoomed) : root);
    }

    /** @param {Box} box */
    zoom(box) {
        this.zoomed = box;
        this.arrange();
        this.point(box.members ? this.rows[box.depth][0].box : box);
        this.onZoom();
    }

    arrange() {
        this.rows = this.root.values[0] ? layOut(this.zoomed, this.scroller.clientWidth) : [];
        byId('extent', HTMLElement).style.height = `${this.rows.length * ROW_HEIGHT}px`;
        this.draw();
        this.placeOutline(this.cursor);
    }

    draw() {
        const { clientWidth, clientHeight, scrollTop } = this.scroller;
        const context = freshContext(this.canvas, clientWidth, clientHeight);
        context.font = `12px ${themeValue('code-font')}`;
        const letterWidth = context.measureText('m').width;
        const [ink, narrow] = [themeValue('box-ink'), themeValue('box-narrow')];
        const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
        for (let depth = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)); depth < end; depth++) {
            const y = depth * ROW_HEIGHT - scrollTop;
            for (const { box, x, width } of this.rows[depth]) {
                const faint = depth < this.zoomed.depth || this.looks.faint(box);
                const left = Math.round(x);
                context.globalAlpha = faint ? 0.4 : 1;
                context.fillStyle = box.members ? narrow : this.looks.colour(box);
                context.fillRect(left, y, Math.max(1, Math.round(x + width) - left - 1), ROW_HEIGHT - 1);

                const room = Math.floor((width - 2 * PADDING) / letterWidth);
                if (room < 3) continue;
                const name = this.looks.name(box);
                context.globalAlpha = faint || box.members ? 0.7 : 1;
                context.fillStyle = ink;
                const fitted = name.length > room ? `${name.slice(0, room - 1)}…` : name;
                context.fillText(fitted, left + PADDING, y + ROW_HEIGHT / 2, width - PADDING);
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
        showTip(event, box ? this.looks.describe(box) : []);
    }

    /** @param {Box} box */
    placeOutline(box) {
        const placed = this.rows[box.depth]?.find((candidate) => candidate.box === box);
        this.outline.hidden = !placed;
        Object.assign(this.outline.style, {
            left: `${placed?.x}px`,
            width: `${placed?.width}px`,
            top: `${box.depth * ROW_HEIGHT}px`,
            height: `${ROW_HEIGHT - 1}px`,
        });
    }

    /** @param {Box} box Becomes the keyboard's place. */
    point(box) {
        this.cursor = box;
        this.placeOutline(box);
        const { scrollTop, clientHeight } = this.scroller;
        const top = box.depth * ROW_HEIGHT;
        this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 3 * ROW_HEIGHT - clientHeight));
        byId('status', HTMLElement).replaceChildren(...this.looks.describe(box));
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { cursor, zoomed } = this;
        /** @param {number} depth */
        const boxes = (depth) => this.rows[depth]?.map(({ box }) => box) ?? [];
        const row = boxes(cursor.depth);
        /** @type {Record<string, (() => void) | undefined>} */
        const actions = {
            ArrowLeft: () => this.point(row[row.indexOf(cursor) - 1] ?? cursor),
            ArrowRight: () => this.point(row[row.indexOf(cursor) + 1] ?? cursor),
            ArrowUp: () => this.point(cursor.parent ?? cursor),
            ArrowDown: () => this.point(boxes(cursor.depth + 1).find(({ parent }) => parent === cursor) ?? cursor),
            Enter: () => this.zoom(cursor),
            Backspace: () => this.zoom(zoomed.parent ?? zoomed),
        };
        const action = actions[event.key];
        if (!action || event.altKey || event.metaKey || event.ctrlKey) return;
        event.preventDefault();
        action();
    }
}
