// Reads a search as --focus does: as a POSIX extended regular expression over bytes, in glibc's dialect.
import { page } from './data.js';

/** @type {Record<string, string | undefined>} */
const CLASSES = {
    alpha: 'A-Za-z',
    digit: '0-9',
    alnum: '0-9A-Za-z',
    upper: 'A-Z',
    lower: 'a-z',
    xdigit: '0-9A-Fa-f',
    space: '\\t-\\r ',
    blank: '\\t ',
    punct: '!-/:-@\\[-`{-~',
    print: ' -~',
    graph: '!-~',
    cntrl: '\\0-\\x1f\\x7f',
};

/** @type {Record<string, string | undefined>} What matches no letter, and so cannot be repeated. */
const ANCHORS = {
    '^': '^',
    $: '$',
    '\\`': '^',
    "\\'": '$',
    '\\b': '\\b',
    '\\B': '\\B',
    '\\<': '\\b(?=\\w)',
    '\\>': '\\b(?!\\w)',
};

/** @type {Record<string, string | undefined>} */
const SETS = { '.': '[^]', '\\w': '\\w', '\\W': '\\W', '\\s': '[\\t-\\r ]', '\\S': '[^\\t-\\r ]' };

const BRACKET_ITEM = /\[([:=.])(.+?)\1\]|[^]/g;
const TOKEN = /\\[^]|\[(?=(\^?\]?))\1(?:\[([:=.]).+?\2\]|\[(?![:=.])|[^[\]])*\]|\{\d*,?\d*\}|[^]/y;

/** @param {string} text One letter for each of its bytes. */
function bytesOf(text) {
    if (!/[^ -~]/.test(text)) return text;
    return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join('');
}

/** @param {string} text */
function literal(text) {
    return text.replace(/\W/g, (letter) => `\\x${letter.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** @param {string} token */
function bracket(token) {
    const start = token[1] === '^' ? 2 : 1;
    const items = token.slice(start, -1).replace(BRACKET_ITEM, (item, kind, inner) => {
        const found = kind === ':' ? CLASSES[inner] : item === '-' ? item : literal(inner ?? item);
        if (!found || (kind && kind !== ':' && inner.length > 1)) throw new SyntaxError(item);
        return found;
    });
    return `${token.slice(0, start)}${items}]`;
}

/**
 * The alternatives that start at TOKEN.lastIndex, up to their closing parenthesis.
 * @param {string} text
 * @param {boolean} isInner
 * @returns {string}
 */
function translate(text, isInner) {
    let done = '';
    let atom = '';
    while (TOKEN.lastIndex < text.length) {
        const rest = text.slice(TOKEN.lastIndex);
        const plain = rest === 'operator|' ? rest : page.plain_texts.find((part) => rest.startsWith(part));
        if (plain) {
            TOKEN.lastIndex += plain.length;
            [done, atom] = [done + atom + literal(plain.slice(0, -1)), literal(plain.slice(-1))];
            continue;
        }
        const token = TOKEN.exec(text)?.[0] ?? '';
        if (token === ')' && isInner) return done + atom;
        if (['[', '{', '{}', '\\'].includes(token)) throw new SyntaxError(token);
        if ('*+?{'.includes(token[0])) {
            if (!atom) throw new SyntaxError(token);
            atom = `(?:${atom})${token.replace('{,', '{0,')}`;
        } else if (token === '|' || ANCHORS[token]) {
            [done, atom] = [done + atom + (ANCHORS[token] ?? token), ''];
        } else {
            done += atom;
            if (token === '(') atom = `(${translate(text, true)})`;
            else if (token[0] === '[') atom = bracket(token);
            else atom = SETS[token] ?? (/^\\[1-9]$/.test(token) ? `(?:${token})` : literal(token.slice(-1)));
        }
    }
    if (isInner) throw new SyntaxError('(');
    return done + atom;
}

const NAME_BYTES = page.functions.map(({ name }) => bytesOf(name));

/**
 * A whole name matches itself. What is no expression, as while it is half typed, is looked for as it stands.
 * @param {string} text
 * @returns {Uint8Array} By function.
 */
export function matchFunctions(text, flags = '') {
    const bytes = bytesOf(text);
    let pattern;
    try {
        TOKEN.lastIndex = 0;
        pattern = new RegExp(translate(bytes, false), flags);
    } catch {
        pattern = new RegExp(literal(bytes), flags);
    }
    return new Uint8Array(NAME_BYTES.map((name) => Number(name === bytes || pattern.test(name))));
}
