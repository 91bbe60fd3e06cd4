import '../support/offline';
import * as fs from 'node:fs';
import { shellWord } from '../../lib/model/shell-quoting';
import { Sandbox, synthesize } from '.';
import { readAssembly } from './assembly/read';
import type { LocalNode } from './node/local-node';
import { fillBuckets } from './rehearsal/buckets';
import { PretendedJobs } from './rehearsal/jobs';
import { readOptions } from './rehearsal/options';
import { takeOrders } from './rehearsal/orders';
import { REHEARSAL_NODE } from './rehearsal/stand-ins';

/* `npm run sandbox`: a deployed app with real agents, until it is stopped.
 * Node takes `--env-file` for itself, even after the script's name, unless `--` comes before that name. */

/** A node sees that its group has been emptied only within a quarter of an hour. */
const PATIENCE = { timeoutMs: 20 * 60_000 };

function exportLines(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${shellWord(value)}\n`)
    .join('');
}

/** Calls `use` with the app as it is now. */
async function withApp<T>(app: string | undefined, use: (folder: string) => Promise<T>): Promise<T> {
  if (app) {
    const { missing } = readAssembly(app);
    if (missing.length > 0)
      console.error(`The app's lookups have no answer, so it has the CDK's dummy values for: ${missing.join(', ')}`);
    return use(app);
  }
  console.error('Synthesizing bin/app.ts');
  const example = await synthesize();
  try {
    return await use(example);
  } finally {
    fs.rmSync(example, { recursive: true });
  }
}

/** A node answers in JSON, unless its script failed before that. */
function messageIn(output: string): string {
  try {
    return JSON.parse(output).message ?? output;
  } catch {
    return output;
  }
}

function showProgress({ deployer, stateManager }: Sandbox): void {
  deployer.onEvent = ({ status, type, logicalId, reason }) =>
    console.error([status.padEnd(18), type, logicalId, reason].filter(Boolean).join('  '));
  stateManager.onRunEnded = ({ request }, { instance, status, output }) =>
    console.error(`${instance.id}  ${request.Name}  ${status}  ${messageIn(output)}`);
}

async function redeploy(sandbox: Sandbox, app: string | undefined, instances: number): Promise<void> {
  const before = sandbox.capacities.map(({ name }) => name);
  await withApp(app, (folder) => sandbox.deploy(folder, PATIENCE));
  const added = sandbox.capacities.filter(({ name }) => !before.includes(name));
  if (!sandbox.autoScaling.isOn) await sandbox.launchEach(instances, added);
  await sandbox.stateManager.idle();
}

/** A Spot Instance gets its notice first, though not two minutes ahead. */
function lose(node: LocalNode): void {
  if (node.isSpot) node.giveSpotNotice();
  node.terminate().then(() => console.error(`${node.id} is lost.`));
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
  console.error(`To deploy the app again, press Enter here or run: kill -USR2 ${process.pid}.`);
  console.error('You can also type destroy, lose (an instance with a job) or new-image (AWS publishes an AMI).');
}

async function main(): Promise<void> {
  const { app, instances, envFile, scaling, jobSeconds, fail, s3, export: exports } = readOptions();
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  // One left by an earlier run would say that this one is ready.
  if (envFile) fs.rmSync(envFile, { force: true });

  const jobs = new PretendedJobs({ seconds: jobSeconds, failing: fail });
  const settings = { instances: 0, runtime: jobs, node: REHEARSAL_NODE, exports };
  const sandbox = await withApp(app, (folder) => Sandbox.start({ app: folder, ...settings }));
  try {
    jobs.logs = sandbox.logs;
    if (s3) fillBuckets(sandbox.s3, s3);
    if (sandbox.capacities.length === 0)
      throw new Error('the app has no HpcCapacity or NodeAgent, so no node to start');
    const interrupted = await Promise.race([stopped, sandbox.launchEach(instances)]);
    if (interrupted) return;
    if (scaling) sandbox.startScaling(scaling === true ? {} : { minuteMs: scaling * 1000 });
    else if (instances === 0) console.error('With no instance and no --scaling, tasks will wait for ever.');
    showProgress(sandbox);
    const stopTaking = takeOrders({
      async deploy() {
        if (s3) fillBuckets(sandbox.s3, s3);
        await redeploy(sandbox, app, instances);
        return 'The deploy is done.';
      },
      destroy: () => sandbox.destroy(PATIENCE).then(() => 'The destroy is done.'),
      lose() {
        jobs.onBusyNode(lose);
        return 'An instance with a job is to be lost: now, or when the next job starts.';
      },
      'new-image'() {
        sandbox.parameters.releaseImages();
        return 'AWS has published new images. The next deploy picks them up.';
      },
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
  if (/needs the export/.test(error.message)) console.error('Give its value with --export NAME=VALUE.');
  if (/failed to boot.*s3:\/\//s.test(error.message))
    console.error("The sandbox's S3 has only what --s3 FOLDER gives it.");
  process.exitCode = 1;
});
