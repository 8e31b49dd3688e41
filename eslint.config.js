'use strict';

const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['build*/', 'dist/', '.tools/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-var': 'error',
      'no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', varsIgnorePattern: '^_', caughtErrorsIgnorePattern: '^_' },
      ],
    },
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  { files: ['exporters/html/*.js'], languageOptions: { sourceType: 'module', globals: globals.browser } },
  // It must parse on a Node that is far too old, in order to say so.
  { files: ['loopcore/node/register.cjs'], languageOptions: { ecmaVersion: 2015 } },
];
