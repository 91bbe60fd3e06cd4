import '../support/offline';
import * as assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { eventually } from '../host/bed';
import { Guest } from '../host/boot/guest';
import { prepareRootFilesystem } from '../host/boot/root-filesystem';
import { HostUnfit, isIsolated, requireTools, runIsolated, thisProcess } from '../host/isolation';
import { Sandbox, SSM_POLL_MS, synthesize } from '../sandbox';
import { GUEST_PACKAGES, qemu } from './qemu';
import { guestRuntime } from './runtime';
import { type Scenario, VmNode } from './scenario';

/* `npm run test:vm [-- SCENARIO...]`: boots app.ts's user data in qemu, and runs the files in scenarios/ against it. */

const SCENARIOS = path.join(__dirname, 'scenarios');
const BOOT_MS = 15 * 60_000;

function chosenScenarios(): string[] {
  const all = fs.readdirSync(SCENARIOS).map((file) => path.parse(file).name);
  const chosen = process.argv.slice(2);
  const unknown = chosen.find((name) => !all.includes(name));
  if (unknown) throw new HostUnfit(`There is no scenario "${unknown}". Choose from: ${all.join(', ')}.`);
  return chosen.length > 0 ? chosen : all;
}

async function step(name: string, action: () => Promise<unknown>): Promise<void> {
  const started = Date.now();
  console.log(name);
  await action();
  console.log(`    passed in ${Math.round((Date.now() - started) / 1000)} s`);
}

async function boot(guest: Guest): Promise<void> {
  guest.powerOn();
  const isUp = () => guest.node.attributes()['hpc.state'] === 'ready' && standingRuns();
  const standingRuns = () => guest.node.tasks().some(({ lastStatus }) => lastStatus === 'RUNNING');
  await eventually(() => assert.ok(!guest.isOn || guest.node.terminated || isUp(), 'it never became ready'), BOOT_MS);
  assert.ok(guest.isOn && !guest.node.terminated, 'the boot was given up');
}

async function main(): Promise<number> {
  const scenarios = chosenScenarios();
  if (!isIsolated()) {
    try {
      requireTools('qemu-system-x86_64', 'mke2fs');
    } catch {
      throw new HostUnfit("The VM tests need Debian's qemu-system-x86 and e2fsprogs, besides what .ci/install adds.");
    }
    prepareRootFilesystem(GUEST_PACKAGES);
    return runIsolated(thisProcess());
  }

  const app = await synthesize({ app: path.join(__dirname, 'app.ts') });
  const sandbox = await Sandbox.start({ app, instances: 0, runtime: guestRuntime, newNodeDelayMs: SSM_POLL_MS });
  const guest = await Guest.launch(sandbox, qemu());
  // Nothing is closed: the guest and its files go with the namespaces.
  try {
    await step('boot', () => boot(guest));
    for (const name of scenarios) {
      const scenario: Scenario = require(path.join(SCENARIOS, name)).default;
      await step(name, () => scenario(new VmNode(guest, sandbox)));
    }
    return 0;
  } catch (error) {
    console.error(`The guest's console:\n${guest.console.slice(-3000)}`);
    console.error(`Its log stream:\n${sandbox.logs.messages(guest.node.id).join('\n')}`);
    throw error;
  }
}

main().then(process.exit, (error) => {
  console.error(error instanceof HostUnfit ? error.message : error);
  process.exit(1);
});
