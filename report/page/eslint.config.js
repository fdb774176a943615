import js from '@eslint/js';
import globals from 'globals';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'];

export default [
    js.configs.recommended,
    {
        languageOptions: { globals: globals.browser },
        rules: {
            eqeqeq: 'error',
            'prefer-const': 'error',
            'no-eval': 'error',
            'max-len': ['error', 120],
            'no-restricted-properties': [
                'error',
                ...markup.map((property) => ({ property, message: 'Names from a profile must stay text.' })),
            ],
        },
    },
];
