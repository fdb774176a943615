// The document that report/exports/html writes into the page, and the types that the modules share.

type Unit = 'nanoseconds' | 'bytes' | 'count';

interface FunctionInfo {
    name: string;
    module: string;
    file: number;
    library: boolean;
}

/** Groups of cells. The last two arrays are by cell, and data.js makes them of plain ones. */
interface Table {
    thread: number[];
    timer: number[];
    /** Counted from the run's first. A peak has 0 for a process's own moment, and 1 for the tree's. */
    step: number[];
    /** A chart spreads the group over `length_ns`, from so long before its step. */
    early_ns: number[];
    length_ns: number[];
    size: number[];
    nodes: Int32Array;
    values: Float64Array;
}

/** The costs that make a peak: those of these processes, in this step of the table. */
interface Peak {
    step: number;
    time_ns: number;
    processes: number[];
}

interface Metric {
    name: string;
    title: string;
    unit: Unit;
    memory: string;
    estimated: boolean;
    /** Its costs are known only by time slice. */
    by_slice: boolean;
    notes: string[];
    /** So many of the first notes hold only until a choice is made. */
    passing_notes: number;
    /** `shared` is for all threads and then for each lane's, and the others are by process. */
    peaks?: { shared: Peak[]; own_bytes: number[]; own_ns: number[] };
    /** The nodes but for the root, depth first. A key is a line, or -2 less a function that is not shown, or -1. */
    depths: number[];
    keys: number[];
    /** By step. Where that had to be merged: then by thread and timer, and likewise then by node alone. */
    tables: Table[];
    /** If stacks were merged: each function with its true self and total, for the whole run. */
    sums?: number[];
}

interface Span {
    start_ns: number;
    end_ns: number;
}

/** A thread, or several that are alike. By step: the percentage of their time in each state. */
interface ThreadLane {
    label: string;
    threads: number[];
    running: number[];
    ready: number[];
    blocked: number[];
}

/** A stack: the lines that are shown, innermost first, and all the functions that a search sees. */
interface Path {
    lines: number[];
    functions: number[];
}

interface Leak {
    kind: string;
    /** Otherwise only its bytes are counted. */
    listed: boolean;
    thread: number;
    timer: number;
    bytes: number;
    blocks: number;
    /** Null for what was merged. */
    path: Path | null;
    holder: Path | null;
}

interface Wait extends Span {
    thread: number;
    timer: number;
    ending: string;
    path: Path | null;
    ender: Path | null;
}

interface WaitRow {
    name: string;
    stall: boolean;
    summary: string;
    longest: Wait[];
}

interface Process {
    label: string;
    arguments: string;
    host: string;
    ending: string;
    elapsed_ns: number;
}

/** Threads, processes and timers count from 1. A thread that cannot be chosen has no label. */
interface Run {
    start_unix_ms: number;
    begin_ns: number;
    end_ns: number;
    /** A range is a whole number of these, from time 0. */
    step_ns: number;
    notes: string[];
    threads: { label: string; process: number }[];
    processes: (Process | null)[];
    timers: { name: string; parent: number }[];
    lanes: ThreadLane[];
    /** `bytes` is by kind of memory. */
    sizes: { process: number[]; start_ns: number[]; end_ns: number[]; bytes: Record<string, number[]> };
    leaks?: Leak[];
    waits?: WaitRow[];
    waits_left_out?: number;
}

interface Comparison {
    /** Sampling alone may explain this much of a change in the total, and this many deviations elsewhere. */
    total_noise: number;
    deviations: number;
    /** `sample_weight` is what one sample stands for, or 0 if the side is exact. */
    sides: { path: string; sample_weight: number; notes: string[] }[];
}

/** It has a run, or else a comparison, whose two sides are the metrics. */
interface Page {
    title: string;
    filters: string;
    /** For each unit, the size of each of its multiples, in ascending order. */
    scales: Record<Unit, Record<string, number>>;
    /** The parts of names that stand for themselves in a pattern. */
    plain_texts: string[];
    run?: Run;
    comparison?: Comparison;
    metrics: Metric[];
    functions: FunctionInfo[];
    lines: { function: number[]; file: number[]; line: number[] };
    files: string[];
    /** By file and line. `doubt` says if the text is missing, or may not be what was compiled. */
    sources: Record<number, (Record<number, string> & { doubt: string }) | undefined>;
}

/** All that the reader has chosen. The address has each member that is not as at first. */
interface State {
    /** In a comparison, whose widths are shown. */
    metric: string;
    /** Each stands for all that have its label, as before and after an exec, and is the first of those. */
    process: number;
    thread: number;
    /** One more than its index. */
    lane: number;
    timer: string;
    /** In seconds. With `to` 0 there is no range. */
    from: number;
    to: number;
    search: string;
    /** Which of the search's boxes is pointed at, from 1. */
    match: number;
    inverted: boolean;
    /** As boxKey() gives it. */
    zoom: string;
    /** One more than the function whose details are shown. */
    details: number;
    tab: string;
    /** A column's title, after a minus to reverse it. */
    sort: string;
    folded: boolean;
    theme: string;
}

/** Depth first, from the root. A node's descendants come before its `end`. */
interface Tree {
    parent: Int32Array;
    end: Int32Array;
    func: Int32Array;
    /** -1 for a function that is folded or hidden: only a search sees it. */
    line: Int32Array;
}

/** Values by node, in channels: the first gives widths, and a comparison adds base and new. */
interface Stacks {
    tree: Tree;
    selves: Float64Array[];
    totals: Float64Array[];
}

/** The values of a function or a line, by channel. */
interface Sum {
    id: number;
    self: number[];
    total: number[];
}

/** What a state comes to. */
interface Figures {
    state: State;
    metric: Metric;
    /** By function; null with no search. */
    matches: Uint8Array | null;
    /** By node, likewise: whether its stack passes through a match. */
    keptNodes: Uint8Array | null;
    /** Before and after the search. */
    all: Stacks;
    kept: Stacks;
    /** Of `kept`, in the order of a report. */
    sums: Sum[];
    /** How much of `all` is on merged stacks, and whether that leaves the totals in `sums` short. */
    merged: number;
    isShort: boolean;
    root: Box;
    zoomed: Box;
    /** The first boxes that the search keeps. */
    found: Box[];
}

/** One rectangle of a flame graph. */
interface Box {
    func: number;
    parent: Box | null;
    depth: number;
    /** By channel. */
    values: number[];
    /** Set if it stands for siblings that are too narrow to draw, from this one of them on. They are its children. */
    first?: number;
    /** Heaviest first. Finds them on first use. */
    children(): Box[];
    /** The one that costs most here, or -1. */
    line(): number;
    /** Whether the search keeps any of it. */
    isIn(kept: Stacks): boolean;
}

/** One chart of the timeline: a height for each column, and for the part that matches the search. */
interface Lane {
    label: string;
    colour: string;
    heights: Float64Array;
    matched: Float64Array | null;
    describe(column: number): string;
}

interface Column<Row> {
    title: string;
    /** Its classes: `number`, `name`, `path`, `place` or `text`, and `optional` if a phone goes without it. */
    kind: string;
    text(row: Row): string;
    /** To sort by, largest first; without it the text sorts from A. */
    key?(row: Row): number;
    style?(row: Row): string;
    /** How much of the cell a bar fills, from 0 to 1. */
    bar?(row: Row): number;
}

/** What a tab shows. */
interface Listing<Row> {
    summary: string;
    columns: Column<Row>[];
    rows: Row[];
    /** What a click on the row changes. */
    pick(row: Row): Partial<State>;
    isPicked?(row: Row, state: State): boolean;
}
