// The documents that report/exports writes into the page, and the types that the modules share.

type Unit = 'nanoseconds' | 'bytes' | 'count';

/** Node 0 is the root, with -1 for both. A parent comes before its children. */
interface Nodes {
    parent: number[];
    function: number[];
}

interface FunctionInfo {
    name: string;
    module: string;
    file: string;
    line: number;
    library?: boolean;
}

interface Costs {
    thread: number;
    slice: number | null;
    timer: number | null;
    nodes: number[];
    values: number[];
}

interface Metric {
    name: string;
    title: string;
    unit: Unit;
    memory: string;
    total: number;
    estimated: boolean;
    over_time: boolean;
    /** Its costs fall evenly in their slices, which are steps or longer, and may overlap. */
    exact?: boolean;
    process: number | null;
    nodes: Nodes;
    costs: Costs[];
    /** The first metric also has those on the profile as a whole. */
    notes: string[];
}

interface Span {
    start_ns: number;
    end_ns: number;
}

interface Units {
    /** For each unit, the size of each of its multiples, in ascending order. */
    scales: Record<Unit, Record<string, number>>;
    memory_kinds: string[];
}

/** A thread, or several that are alike. By step: the percentage of their time in each state. */
interface ThreadLane {
    label: string;
    threads: number[];
    running: number[];
    ready: number[];
    blocked: number[];
}

/** As docs/exports.md describes it, but that functions have no sums, and with the last two members. */
interface Profile extends Units {
    format: 'ringprof';
    title: string;
    start_unix_ms: number;
    begin_ns: number;
    end_ns: number;
    filtered: boolean;
    metrics: Metric[];
    functions: FunctionInfo[];
    /** Each also has the bytes of each of `memory_kinds`. */
    memory: { process: number; slice: number; resident: number; [kind: string]: number }[];
    threads: { name: string; tid: number; process: number }[];
    processes: { label: string; arguments: string; host: string }[];
    slices: Span[];
    timers: { name: string; parent: number | null }[];
    /** A range is a whole number of these, from time 0. It is 0 if costs are only known by slice. */
    step_ns: number;
    lanes: ThreadLane[];
}

interface Side {
    path: string;
    /** What one sample stands for; 0 if the side is exact. */
    sample_weight: number;
    /** By node. */
    self: number[];
    notes: string[];
}

interface Comparison extends Units {
    format: 'ringprof-diff';
    title: string;
    metric: string;
    unit: Unit;
    /** Sampling alone may explain this much of a change in the total, and this many deviations elsewhere. */
    total_noise: number;
    deviations: number;
    names: string[];
    nodes: Nodes;
    sides: [Side, Side];
}

/** What the reader has picked in the menus and the timeline. -1 means all. */
interface Choice {
    measure: number;
    process: number;
    thread: number;
    timer: number;
    lane: ThreadLane | null;
    range: Span | null;
}

/** Nodes linked both ways. 0 ends a list. */
interface Tree extends Nodes {
    firstChild: Int32Array;
    nextSibling: Int32Array;
}

/** Values by node, in channels: the first gives widths, and a comparison adds base and new. */
interface Stacks {
    tree: Tree;
    selves: Float64Array[];
    totals: Float64Array[];
}

/** A function's values, by channel. */
interface Sum {
    func: number;
    self: number[];
    total: number[];
}

/** A profile or a comparison, as the views need it. */
interface Source {
    title: string;
    subtitle: string;
    functions: FunctionInfo[];
    measures: { name: string; title: string; unit: Unit; notes: string[] }[];
    profile: Profile | null;
    comparison: Comparison | null;
    stacks(choice: Choice): Stacks;
}

/** One rectangle of a flame graph. */
interface Box {
    func: number;
    parent: Box | null;
    depth: number;
    /** By channel. */
    values: number[];
    /** Set if it stands for this many siblings that are too narrow to draw. They are its children. */
    members?: number;
    /** Heaviest first. Finds them on first use. */
    children(): Box[];
}

/** One chart of the timeline: a height for each column, and for the part that matches the search. */
interface Lane {
    label: string;
    colour: string;
    heights: Float64Array;
    matched: Float64Array | null;
    describe(column: number): string;
}

interface Column {
    title: string;
    /** To sort by, largest first; text sorts from A. */
    key(sum: Sum): number | string;
    text(sum: Sum): string;
    style(sum: Sum): string;
    /** How much of the cell a bar fills, from 0 to 1. */
    bar?(sum: Sum): number;
}
