import '../support/offline';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { Sandbox, synthesize } from '.';
import { takeOrders } from './orders';

/* `npm run sandbox`: a deployed app with real agents, until it is stopped.
 * Node takes `--env-file` for itself, even after the script's name, unless `--` comes before that name. */

const MAX_INSTANCES = 200;
/** A node sees that its group has been emptied only within a quarter of an hour. */
const PATIENCE = { timeoutMs: 20 * 60_000 };

/** npm runs scripts in the package's root, but paths are meant from where it was called. */
const fromCaller = (file: string) => path.resolve(process.env.INIT_CWD ?? '.', file);

function parseCount(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_INSTANCES) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MAX_INSTANCES}.`);
}

function parseSeconds(text: string): number {
  if (Number(text) >= 0.01 && Number(text) <= 3600) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds from 0.01 to 3600.');
}

function parseEnvFile(text: string): string {
  const file = fromCaller(text);
  if (!fs.existsSync(path.dirname(file))) throw new InvalidArgumentError(`Create ${path.dirname(file)} first.`);
  if (fs.statSync(file, { throwIfNoEntry: false })?.isFile() === false)
    throw new InvalidArgumentError('Name a plain file.');
  return file;
}

function exportLines(env: Record<string, string>): string {
  const word = (value: string) => (/^[\w:/.-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`);
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${word(value)}\n`)
    .join('');
}

/** Calls `use` with the app as it is now. */
async function withApp<T>(app: string | undefined, use: (folder: string) => Promise<T>): Promise<T> {
  if (app) return use(app);
  console.error('Synthesizing bin/app.ts');
  const example = await synthesize();
  try {
    return await use(example);
  } finally {
    fs.rmSync(example, { recursive: true });
  }
}

function showProgress({ deployer, stateManager }: Sandbox): void {
  deployer.onEvent = ({ status, type, logicalId, reason }) =>
    console.error([status.padEnd(18), type, logicalId, reason].filter(Boolean).join('  '));
  stateManager.onRunEnded = ({ request }, { instance, status, output }) =>
    console.error(`${instance.id}  ${request.Name}  ${status}  ${output}`);
}

async function redeploy(sandbox: Sandbox, app: string | undefined, instances: number): Promise<void> {
  const before = sandbox.capacities.map(({ name }) => name);
  await withApp(app, (folder) => sandbox.deploy(folder, PATIENCE));
  const added = sandbox.capacities.filter(({ name }) => !before.includes(name));
  if (!sandbox.autoScaling.isOn) await sandbox.launchEach(instances, added);
  await sandbox.stateManager.idle();
}

function announce(sandbox: Sandbox, envFile?: string): void {
  for (const node of sandbox.nodes)
    console.error(`${node.id}  ${node.instanceType}  pid ${node.daemon.pid}  ${node.root}`);
  const lines = exportLines(sandbox.operatorEnv());
  if (envFile) {
    // Scripts wait for the file to appear, so it must appear whole.
    fs.writeFileSync(`${envFile}.partial`, lines);
    fs.renameSync(`${envFile}.partial`, envFile);
  } else {
    process.stdout.write(lines);
  }
  console.error(
    `Ready at ${sandbox.endpoint}. In another shell, ${envFile ? `source ${envFile}` : 'paste those lines'}. Ctrl-C stops it.`,
  );
  console.error(
    `To deploy the app again, press Enter here or run: kill -USR2 ${process.pid}. To delete it, type destroy.`,
  );
}

async function main(): Promise<void> {
  const { app, instances, envFile, scaling } = new Command('npm run sandbox --')
    .description('Runs a CDK app on a local stand-in for AWS, with real agent processes.')
    .option('--app <CDK_OUT>', 'a synthesized cloud assembly (default: synthesize bin/app.ts)', fromCaller)
    .option('--instances <N>', 'nodes for each capacity', parseCount, 2)
    .option('--env-file <FILE>', 'where to write the export lines once the nodes have registered', parseEnvFile)
    .option(
      '--scaling [SECONDS]',
      "let groups launch, replace and scale, with a scaler's minute this long (default: 60)",
      parseSeconds,
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse()
    .opts();
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  // One left by an earlier run would say that this one is ready.
  if (envFile) fs.rmSync(envFile, { force: true });

  const sandbox = await withApp(app, (folder) => Sandbox.start({ app: folder, instances: 0 }));
  try {
    if (sandbox.capacities.length === 0)
      throw new Error('the app has no HpcCapacity or NodeAgent, so no node to start');
    const interrupted = await Promise.race([stopped, sandbox.launchEach(instances)]);
    if (interrupted) return;
    if (scaling) sandbox.startScaling(scaling === true ? {} : { minuteMs: scaling * 1000 });
    showProgress(sandbox);
    const stopTaking = takeOrders({
      deploy: () => redeploy(sandbox, app, instances),
      destroy: () => sandbox.destroy(PATIENCE),
    });
    try {
      announce(sandbox, envFile);
      await stopped;
    } finally {
      stopTaking();
    }
  } finally {
    await sandbox.stop();
  }
}

main().catch((error) => {
  console.error(`sandbox: ${error.message}`);
  process.exitCode = 1;
});
