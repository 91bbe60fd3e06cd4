import { load } from './load';

/*
 * hub-loader.js REQUEST: fills a folder from the Hugging Face Hub, and reports as the S3 loader does.
 * The request is JSON. The token is in HUB_TOKEN, since any user can read a command line.
 */

/** The cause stays on one line, though a path in it may hold any character. */
function fail(error: Error): never {
  process.stderr.write(`${error.message.replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1))}\n`);
  process.exit(1);
}

async function main(): Promise<void> {
  const request = JSON.parse(process.argv[2] ?? '');
  await load(request, process.env.HUB_TOKEN || undefined, (event) =>
    process.stdout.write(`${JSON.stringify(event)}\n`),
  );
  process.stdout.write('', () => process.exit(0));
}

// This covers a broken stdout, which means that the agent has gone.
process.on('uncaughtException', fail);
main().catch(fail);
