// The colours of boxes: warm for the program, cool for libraries, and by change in a comparison.
import { themeValue } from './dom.js';

/** @param {string} text Gives a steady number from 0 to 1. */
function hashOf(text) {
    let hash = 2166136261;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
    return (Math.imul(hash ^ (hash >>> 15), 2246822519) >>> 0) / 2 ** 32;
}

/** The colours of the theme that is in force. */
export function palette() {
    const lightness = Number(themeValue('box-lightness'));
    const saturation = Number(themeValue('box-saturation'));
    const plain = themeValue('box-plain');
    const plainLightness = Number(themeValue('plain-lightness'));
    return {
        plain,
        match: themeValue('match'),

        /** @param {FunctionInfo | undefined} info */
        ofFunction(info) {
            if (!info?.module) return plain;
            const { name, module, library } = info;
            const shade = hashOf(name);
            const hue = library ? 150 + 65 * hashOf(module) + 14 * shade : 12 + 34 * shade;
            const light = lightness + 6 * (((shade * 97) % 1) - 0.5);
            return `hsl(${hue} ${library ? saturation * 0.55 : saturation}% ${light}%)`;
        },

        /** @param {number} change From -1, all gone, to 1, all new. */
        ofChange(change) {
            if (!change) return plain;
            const strength = 0.2 + 0.8 * Math.sqrt(Math.abs(change));
            const light = plainLightness + (lightness - 4 - plainLightness) * strength;
            return `hsl(${change > 0 ? 4 : 212} ${saturation * (0.5 + strength / 2)}% ${light}%)`;
        },
    };
}
