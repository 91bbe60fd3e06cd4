#!/usr/bin/env node
import { ownArguments } from './commands/arguments';
import { asFailure } from './output/failure';
import { INTERRUPTED } from './output/interruption-report';
import type { Report } from './output/report';
import { Terminal } from './output/terminal';
import { runProgram } from './program';

const EXIT_ON_SIGNAL = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };
/** How long a reader gets to take the report, if a signal arrives while it is being written. */
const FLUSH_TIMEOUT_MS = 5000;

// The SDK is bundled, so its advice to change Node versions is nothing an operator can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const args = process.argv.slice(2);
// Read ahead of the parser, since its own complaints must be JSON too.
const terminal = new Terminal({ json: ownArguments(args).includes('--json') });

let isEnding = false;

/** Only the first ending is reported, so that stdout holds one JSON object. */
async function end(report: Report): Promise<void> {
  if (isEnding) return;
  isEnding = true;
  const isDelivered = await terminal.finish(report);
  // A call that was given up, such as to a credential process, would keep the program alive.
  process.exit(report.exitCode || (isDelivered ? 0 : 1));
}

const fail = (error: unknown) => end(terminal.cutShort(asFailure(error)));

for (const [signal, exitCode] of Object.entries(EXIT_ON_SIGNAL)) {
  // One Ctrl-C can arrive twice, from the terminal and from npx, and the second must not cut the report.
  process.on(signal, () => {
    if (isEnding) setTimeout(() => process.exit(exitCode), FLUSH_TIMEOUT_MS);
    else void end({ ...terminal.cutShort(INTERRUPTED), exitCode });
  });
}
process.on('uncaughtException', fail);
// A reader such as `head` may leave before the end. The terminal learns of that from its writes.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

runProgram(args, terminal).then((report) => report && end(report), fail);
