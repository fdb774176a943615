// The sortable table of functions. Rows are made a batch at a time, as the reader scrolls.
import { byId, element } from './dom.js';

const BATCH_ROWS = 100;

export class FunctionTable {
    scroller = byId('functions', HTMLElement);
    head = byId('headings', HTMLTableRowElement);
    body = byId('rows', HTMLTableSectionElement);
    /** @type {Column[]} */
    columns = [];
    /** @type {Sum[]} */
    sums = [];
    sortedBy = 0;
    reversed = false;

    /** @param {(func: number) => void} onPick */
    constructor(onPick) {
        this.onPick = onPick;
        this.scroller.addEventListener('scroll', () => {
            const { scrollTop, scrollHeight, clientHeight } = this.scroller;
            if (scrollTop + 2 * clientHeight > scrollHeight) this.addBatch();
        });
    }

    /**
     * @param {Column[]} columns The same headings each time.
     * @param {Sum[]} sums
     */
    show(columns, sums) {
        if (!this.columns.length) this.head.append(...columns.map(({ title }, index) => this.heading(title, index)));
        this.columns = columns;
        this.sums = sums;
        this.sort();
    }

    /**
     * @param {string} title
     * @param {number} index
     */
    heading(title, index) {
        const button = element('button', '', title);
        button.addEventListener('click', () => {
            this.reversed = index === this.sortedBy && !this.reversed;
            this.sortedBy = index;
            this.sort();
        });
        return element('th', title.toLowerCase().replace(' ', '-'), button);
    }

    sort() {
        const keyed = this.sums.map((sum) => ({ sum, key: this.columns[this.sortedBy].key(sum) }));
        const sign = (typeof keyed[0]?.key === 'string') === this.reversed ? -1 : 1;
        keyed.sort((a, b) => sign * (a.key < b.key ? -1 : Number(a.key > b.key)));
        this.sums = keyed.map(({ sum }) => sum);
        [...this.head.cells].forEach((cell, index) => {
            cell.ariaSort = index !== this.sortedBy ? null : sign > 0 ? 'ascending' : 'descending';
        });
        this.body.replaceChildren();
        this.scroller.scrollTop = 0;
        this.addBatch();
    }

    addBatch() {
        const shown = this.body.rows.length;
        this.body.append(...this.sums.slice(shown, shown + BATCH_ROWS).map((sum) => this.row(sum)));
    }

    /** @param {Sum} sum */
    row(sum) {
        const cells = this.columns.map((column) => {
            const cell = element('td', column.style(sum), column.text(sum));
            cell.title = column.text(sum);
            if (column.bar) cell.style.setProperty('--filled', `${100 * column.bar(sum)}%`);
            return cell;
        });
        const row = element('tr', '', ...cells);
        row.tabIndex = 0;
        row.addEventListener('click', () => getSelection()?.isCollapsed !== false && this.onPick(sum.func));
        row.addEventListener('keydown', (event) => {
            const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
            if (event.key === 'Enter') this.onPick(sum.func);
            if (!(next instanceof HTMLElement)) return;
            event.preventDefault();
            next.focus();
        });
        return row;
    }
}
