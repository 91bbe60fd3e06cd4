const { createHash } = require('node:crypto');
const { readFileSync } = require('node:fs');
const esbuild = require('esbuild');

/* Strips types with esbuild, which is many times faster than TypeScript. `npm run typecheck` checks them. */

const VERSION = esbuild.version + readFileSync(__filename, 'utf8');

/** Only ts-jest moves `jest.mock` above the imports. */
const mocksModules = (source) => source.includes('jest.mock(');
let tsJest;

/**
 * esbuild's exports are read-only, and `import *` copies them. `jest.spyOn(module, name)` needs neither to be so.
 * Each replacement stays on its line, for the source map's sake.
 */
const allowSpies = (code) =>
  code
    .replace(
      'var __defProp = Object.defineProperty;',
      'var __defProp = (to, key, how) => Object.defineProperty(to, key, { ...how, configurable: true });',
    )
    .replace(
      'var __toESM = (mod, isNodeMode, target) => (',
      'var __toESM = (mod, isNodeMode, target) => mod?.__esModule ? mod : (',
    );

module.exports = {
  getCacheKey: (source, file) => createHash('sha256').update([VERSION, file, source].join('\0')).digest('hex'),

  process(source, file, options) {
    if (mocksModules(source)) {
      tsJest ??= require('ts-jest').default.createTransformer({ diagnostics: false });
      return tsJest.process(source, file, options);
    }
    const { code, map } = esbuild.transformSync(source, {
      loader: 'ts',
      format: 'cjs',
      target: 'node20',
      supported: { 'dynamic-import': false },
      tsconfigRaw: { compilerOptions: { alwaysStrict: true } },
      sourcefile: file,
      sourcemap: true,
    });
    return { code: allowSpies(code), map };
  },
};
