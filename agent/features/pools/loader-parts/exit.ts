/** Ends a loader. The agent reports the last line of stderr, so the cause is kept to one, whatever a path in it holds. */
export function exitWithCause(error: Error): never {
  process.stderr.write(`${error.message.replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1))}\n`);
  process.exit(1);
}
