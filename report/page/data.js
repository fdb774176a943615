// What report/exports/html.c has put after the page.
import { byId } from './dom.js';

/** @type {Profile | Comparison} */
export const pageData = JSON.parse(byId('data', HTMLScriptElement).text);
