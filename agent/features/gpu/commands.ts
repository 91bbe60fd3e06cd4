import * as fs from 'node:fs';
import type { Command } from 'commander';
import { DEFAULT_GPU_ROUND } from '../../../lib/model/features/gpu/spec';
import { formatDuration, InputError, parseDuration, quote } from '../../../lib/model/quantities';
import type { Host } from '../../platform/host';

function parseCount(flag: string, text: string, min: number): number {
  if (/^\d{1,6}$/.test(text) && Number(text) >= min) return Number(text);
  throw new InputError(`${flag} ${quote(text)} is not allowed; give a whole number from ${min} to 999999`);
}

/** Adds `gpu wait` and `gpu check`, which need no daemon, spec or AWS. Returns the `gpu` command. */
export function addGpuCommands(program: Command, host: () => Host): Command {
  const print = (ok: boolean, json: object, lines: readonly string[]) => {
    fs.writeFileSync(1, `${program.opts().json ? JSON.stringify(json) : lines.join('\n')}\n`);
    process.exitCode = ok ? 0 : 1;
  };
  const gpu = program.command('gpu').description("wait for the node's NVIDIA GPUs, or check them");
  const counting = (name: string) =>
    gpu.command(name).requiredOption('--expect <count>', 'the number of GPUs that the machine should have');

  counting('wait')
    .description('wait one round for the GPUs to be ready; exit 1 if they are not')
    .option('--attempts <count>', 'the attempts in the round', String(DEFAULT_GPU_ROUND.attempts))
    .option('--interval <duration>', 'how long each lasts', formatDuration(DEFAULT_GPU_ROUND.intervalMs))
    .action(async (options) => {
      const expected = parseCount('--expect', options.expect, 0);
      const attempts = parseCount('--attempts', options.attempts, 1);
      const intervalMs = parseDuration(options.interval);
      const [{ waitForGpus }, { Nvidia }] = await Promise.all([import('./wait.js'), import('./host/nvidia.js')]);
      const ports = { nvidia: new Nvidia(host()), log: (line: string) => console.error(line) };
      const { found, obstacle, waitedMs } = await waitForGpus(ports, { expected, attempts, intervalMs });
      const ready = obstacle === undefined;
      print(ready, { ready, expected, found, waitedMs }, [
        `${ready ? 'ready' : 'not ready'}: ${found} of ${expected} GPUs`,
      ]);
    });

  counting('check')
    .description('look once at nvidia-smi and the kernel log; exit 1 if a GPU is missing or has failed')
    .action(async (options) => {
      const expected = parseCount('--expect', options.expect, 0);
      const result = await (await import('./check.js')).checkGpus(host(), expected);
      print(result.healthy, result, [
        `${result.healthy ? 'healthy' : 'not healthy'}: found ${result.found} of ${expected} GPUs`,
        ...result.problems.map((problem) => `problem: ${problem}`),
        ...result.warnings.map((warning) => `warning: ${warning}`),
      ]);
    });

  return gpu;
}
