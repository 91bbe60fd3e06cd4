import { exitWithCause } from '../loader-parts/exit';
import { load } from './load';

/*
 * hub-loader.js REQUEST: fills a folder from the Hugging Face Hub, and reports as the S3 loader does.
 * The request is JSON. The token is in HUB_TOKEN, since any user can read a command line.
 */

async function main(): Promise<void> {
  const request = JSON.parse(process.argv[2] ?? '');
  await load(request, process.env.HUB_TOKEN || undefined, (event) =>
    process.stdout.write(`${JSON.stringify(event)}\n`),
  );
  process.stdout.write('', () => process.exit(0));
}

// This covers a broken stdout, which means that the agent has gone.
process.on('uncaughtException', exitWithCause);
main().catch(exitWithCause);
