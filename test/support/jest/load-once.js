/*
 * Jest loads every module anew for each test file, which for the CDK takes seconds. This transformer replaces a
 * module with a request to Node's own loader, so that a worker loads it once. Such a module cannot be mocked, and
 * sees the worker's `process.env` rather than the test's.
 */

const code = `module.exports = require('node:vm').runInThisContext('process')
  .getBuiltinModule('node:module').createRequire(__filename)(__filename);`;

module.exports = { process: () => ({ code }) };
