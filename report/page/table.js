// The sortable table under the graph, for every tab. Rows are made a batch at a time, as the reader scrolls.
import { byId, element } from './dom.js';

const BATCH_ROWS = 40;

export class RowTable {
    scroller = byId('rows-scroller', HTMLElement);
    head = byId('headings', HTMLTableRowElement);
    body = byId('rows', HTMLTableSectionElement);
    /** @type {Listing<any>} */
    listing = { summary: '', columns: [], rows: [], pick: () => ({}) };
    /** @type {unknown[]} */
    sorted = [];
    sort = '';

    /** @param {(changes: Partial<State>) => void} change */
    constructor(change) {
        this.change = change;
        this.scroller.addEventListener('scroll', () => {
            const { scrollTop, scrollHeight, clientHeight } = this.scroller;
            if (scrollTop + 2 * clientHeight > scrollHeight) this.addBatch();
        });
    }

    /**
     * @param {Listing<any>} listing Its rows are in the order of its first column.
     * @param {State} state
     */
    show(listing, state) {
        if (listing !== this.listing || state.sort !== this.sort) this.fill(listing, state.sort);
        [...this.body.rows].forEach((row, index) => {
            row.classList.toggle('picked', listing.isPicked?.(this.sorted[index], state) ?? false);
        });
    }

    /**
     * @param {Listing<any>} listing
     * @param {string} sort
     */
    fill(listing, sort) {
        const { columns, rows } = (this.listing = listing);
        const column = columns.find(({ title }) => title === sort.replace(/^-/, '')) ?? columns[0];
        const sign = Boolean(column.key) === (this.sort = sort).startsWith('-') ? 1 : -1;
        const keyed = sort ? rows.map((row) => ({ row, key: (column.key ?? column.text)(row) })) : null;
        this.sorted =
            keyed?.sort((a, b) => sign * (a.key < b.key ? -1 : Number(a.key > b.key))).map(({ row }) => row) ?? rows;

        const focused = this.scroller.contains(document.activeElement) && document.activeElement;
        const headings = columns.map(({ title, kind }) => {
            const button = element('button', '', title);
            const next = title === column.title && !sort.startsWith('-') ? `-${title}` : title;
            button.addEventListener('click', () => this.change({ sort: next }));
            const cell = element('th', kind, button);
            cell.dataset.title = title;
            cell.ariaSort = title !== column.title ? null : sign > 0 ? 'ascending' : 'descending';
            return cell;
        });
        this.head.replaceChildren(...headings);
        this.body.replaceChildren();
        this.addBatch();
        requestAnimationFrame(() => this.scroller.scrollTo(0, 0)); // Now, it would lay the page out twice.
        byId('summary', HTMLElement).textContent = listing.summary;
        if (focused instanceof HTMLButtonElement) headings[columns.indexOf(column)].querySelector('button')?.focus();
        else if (focused) this.body.rows[0]?.focus();
    }

    addBatch() {
        const shown = this.body.rows.length;
        this.body.append(...this.sorted.slice(shown, shown + BATCH_ROWS).map((row) => this.row(row)));
        if (this.body.rows.length) this.body.rows[0].tabIndex = 0;
    }

    /** @param {unknown} item */
    row(item) {
        const cells = this.listing.columns.map((column) => {
            const cell = element(
                'td',
                `${column.kind} ${column.style?.(item) ?? ''}`,
                element('bdi', '', column.text(item)),
            );
            cell.title = column.text(item);
            if (column.bar) cell.style.setProperty('--filled', `${100 * column.bar(item)}%`);
            return cell;
        });
        const row = element('tr', '', ...cells);
        const pick = () => this.change(this.listing.pick(item));
        row.tabIndex = -1;
        row.addEventListener('click', () => getSelection()?.isCollapsed !== false && pick());
        row.addEventListener('keydown', (event) => {
            const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
            if (event.key === 'Enter') pick();
            if (!(next instanceof HTMLElement)) return;
            event.preventDefault();
            next.focus();
        });
        return row;
    }
}

/**
 * @template Row
 * @param {string} title
 * @param {string} kind
 * @param {(row: Row) => string} text
 * @returns {Column<Row>}
 */
export function textColumn(title, kind, text) {
    return { title, kind, text };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
export function numberColumn(title, key, format, kind = '') {
    return { title, kind: `number ${kind}`, key, text: (row) => format(key(row)) };
}
