import '../support/offline';
import { spawnSync } from 'node:child_process';
import Table from 'cli-table3';
import { Argument, InvalidArgumentError, program } from 'commander';
import { type Figures, median } from './statistics';

/** Each benchmark is loaded only when it is asked for, since some need root. */
const BENCHMARKS = {
  reserve: async () => (await import('./reserve.js')).reserve(),
  gpu: async () => (await import('./gpu.js')).gpu(),
  pools: async () => (await import('./pools.js')).pools(),
  'cold-start': async () => (await import('./cold-start.js')).coldStart(),
  fleet: async () => (await import('./fleet.js')).fleet(),
  jobs: async () => (await import('./jobs.js')).jobs(),
  cpu: async () => (await import('./cpu.js')).cpu(),
};

const GOALS = {
  reserveVsBareNode: ['≤', 3],
  rssVsBareNode: ['≤', 1.8],
  idleCallsPerHour: ['≤', 0],
  synthVsStock: ['≤', 1.15],
  gateLagMs: ['≤', 150],
  coldStartVsSerial: ['≤', 0.45],
  rebootVsFirstBoot: ['≤', 0.2],
  faultToDrainMs: ['≤', 500],
  memoryVsDataset: ['≤', 1.05],
  randomReadVsPageCache: ['≥', 1.4],
  starStartVsPrivate: ['≥', 4],
  loadVsS5cmd: ['≥', 1],
  verifiedLoadVsS5cmd: ['≥', 1],
  smallFilesVsS5cmd: ['≥', 1],
  cappedLoadVsS5cmd: ['≥', 3],
  loaderPeakMiB: ['≤', 512],
  herdShare: ['≤', 0.25],
  busyDrainedByDeploy: ['≤', 0],
  fleetLost: ['≤', 0],
  writeBudgetShare: ['≤', 0.5],
  reserveMinutes: ['≤', 20],
  statusCalls: ['≤', 110],
  growth: ['≤', 12],
  indicesLost: ['≤', 0],
  indicesDoubled: ['≤', 0],
  makespanVsIdeal: ['≤', 1.15],
  gangSkewMs: ['≤', 2000],
  planMs: ['≤', 5],
  pinnedAtStart: ['≥', 0.99],
  p99VsUnpinned: ['≤', 0.5],
};

function verdict(name: string, value: number): string {
  if (!(name in GOALS)) return '';
  const [relation, goal] = GOALS[name];
  return `${relation} ${goal}: ${(relation === '≤' ? value <= goal : value >= goal) ? 'met' : 'MISSED'}`;
}

async function measure(name: string): Promise<Figures> {
  try {
    return await BENCHMARKS[name]();
  } catch (error) {
    console.error(`${name} could not be measured: ${error.message}`);
    process.exitCode = 1;
    return {};
  }
}

/** In a process of its own, so that no run inherits the compiled code or the heap of another. */
function measureApart(name: string): Figures {
  const args = [...process.execArgv, __filename, name, '--json'];
  const { status, stdout } = spawnSync(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  if (status === 0) return JSON.parse(String(stdout).trim().split('\n').at(-1));
  process.exitCode = 1;
  return {};
}

const round = (value: number) => Number(value.toFixed(3));

function asJson(samples: Map<string, number[]>): string {
  const figures = [...samples].flatMap(([key, values]) => [
    [key, median(values)],
    ...(values.length > 1
      ? [
          [`${key}Min`, Math.min(...values)],
          [`${key}Max`, Math.max(...values)],
        ]
      : []),
  ]);
  return JSON.stringify(Object.fromEntries(figures.map(([key, value]) => [key, round(Number(value))])));
}

function asTable(samples: Map<string, number[]>): string {
  const head = ['figure', 'median', 'each run', 'goal'];
  const table = new Table({ head, style: { compact: true, head: [], border: [] } });
  for (const [key, values] of samples) {
    table.push([key, round(median(values)), values.map(round).join(' '), verdict(key, median(values))]);
  }
  return table.toString();
}

function readRuns(text: string): number {
  if (!/^[1-9]\d?$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 99.');
  return Number(text);
}

program
  .name('npm run bench --')
  .addArgument(new Argument('[name]', 'the benchmark; all of them by default').choices(Object.keys(BENCHMARKS)))
  .option('--runs <count>', 'run it this often, and give the median and the spread', readRuns, 1)
  .option('--json', 'print one flat object of figures; with --runs, also NAMEMin and NAMEMax')
  .action(async (name, { json, runs }) => {
    const samples = new Map<string, number[]>();
    for (let run = 0; run < runs; run++) {
      for (const each of name ? [name] : Object.keys(BENCHMARKS)) {
        const figures = runs === 1 ? await measure(each) : measureApart(each);
        for (const [key, value] of Object.entries(figures)) samples.set(key, [...(samples.get(key) ?? []), value]);
      }
    }
    console.log(json ? asJson(samples) : asTable(samples));
  })
  .parseAsync();
