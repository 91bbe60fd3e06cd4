/** Fails a run in which a test was skipped. CI has every tool, so there a skip hides a check that no longer runs. */
module.exports = class NoSkips {
  onRunComplete(_contexts, { testResults }) {
    const skipped = testResults.flatMap((file) =>
      file.testResults
        .filter(({ status }) => status !== 'passed' && status !== 'failed')
        .map(({ fullName }) => `  ${file.testFilePath}: ${fullName}`),
    );
    if (skipped.length === 0) return;
    this.error = new Error(`In CI, a skipped test is a failure:\n${skipped.join('\n')}`);
    console.error(this.error.message);
  }

  getLastError() {
    return this.error;
  }
};
