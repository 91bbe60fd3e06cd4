import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { Sandbox, SSM_POLL_MS, synthesize } from '../../sandbox';
import { Docker, eventually } from '../bed';
import { Guest } from './guest';
import { nspawn } from './nspawn';

/* Each test boots one of the groups in user-data.app.ts. */

jest.setTimeout(240_000);
const BOOT_MS = 150_000;

let docker: Docker;
let sandbox: Sandbox;
const guests: Guest[] = [];

beforeAll(async () => {
  const [app, daemon] = await Promise.all([synthesize({ app: `${__dirname}/user-data.app.ts` }), Docker.start()]);
  docker = daemon;
  sandbox = await Sandbox.start({ app, instances: 0, newNodeDelayMs: SSM_POLL_MS });
});

afterAll(async () => {
  await Promise.all(guests.map((guest) => guest.close()));
  await sandbox?.stop();
  await docker?.close();
});

async function boot(capacity: string, prepare?: (guest: Guest) => void) {
  const guest = await Guest.launch(sandbox, nspawn(docker), capacity);
  guests.push(guest);
  prepare?.(guest);
  guest.powerOn();
  return guest;
}

function causes(guest: Guest) {
  return sandbox.logs.messages(guest.node.id).filter((message) => message.startsWith('Start-up '));
}

async function expectCauses(guest: Guest, ...expected: RegExp[]) {
  const matchers = expected.map((cause) => expect.stringMatching(cause));
  await eventually(() => expect(causes(guest)).toEqual(matchers), BOOT_MS);
}

async function expectReplaced(guest: Guest) {
  await eventually(() => expect(guest.node.terminated).toBe(true));
  const calls = sandbox.calls.filter(({ caller, action }) => caller === guest.node.id && /^autoscaling/.test(action));
  expect(calls.map(({ input }) => String(input.ShouldDecrementDesiredCapacity))).toEqual(['false']);
  expect(guest.registrations).toEqual([]);
}

/** Even when someone tries to start ECS. */
async function expectKeptOut(guest: Guest) {
  await eventually(async () => expect(await guest.sh('systemctl list-jobs --no-legend')).toBe(''));
  expect((await guest.run('systemctl start --job-mode=ignore-dependencies ecs')).code).toBe(1);
  expect([guest.registrations, guest.node.terminated, guest.isOn]).toEqual([[], false, true]);
}

test.concurrent('user data that fails late, past a trap of its own, powers off when Auto Scaling is out of reach', async () => {
  const guest = await boot('fails-after', ({ node }) => {
    sandbox.faults.inject({ kind: 'outage', action: /^autoscaling:/, caller: node.id });
  });
  await expectCauses(guest, /user data failed/);
  await guest.off();
  expect([guest.registrations, guest.node.terminated]).toEqual([[], false]);
});

test.concurrent('a boot that passes startupTimeout ships the step it was at, and is replaced', async () => {
  const guest = await boot('times-out', ({ root }) => {
    fs.writeFileSync(path.join(root, 'usr/bin/dnf'), '#!/bin/sh\necho \'No "nodejs24" in $repo\' >&2; exit 1');
  });
  await expectCauses(guest, /passed startupTimeout \(20s\) while installing nodejs24: No "nodejs24" in \$repo$/);
  expect(sandbox.logs.messages(guest.node.id)[0]).toContain('checking user data');
  await expectReplaced(guest);
});

test.concurrent('user data that fails early keeps a kept node out of ECS, after a reboot too', async () => {
  const guest = await boot('fails-before');
  await expectCauses(guest, /user data failed/);
  await expectKeptOut(guest);

  await guest.shutDown();
  guest.powerOn();
  await expectCauses(guest, /user data failed/, /user data failed/);
  await expectKeptOut(guest);
});

test.concurrent('user data that hangs is given up, and stays so if it does end', async () => {
  const guest = await boot('hangs');
  await expectCauses(guest, /passed startupTimeout \(5s\) while running user data/);
  await guest.sh('touch /run/go-on');
  await expectKeptOut(guest);
  expect((await guest.run('systemctl start ecs')).code).toBe(1);
  expect(guest.registrations).toEqual([]);
});

test.concurrent('a kept node joins once an operator has fixed it', async () => {
  const guest = await boot('bad-settings', ({ root }) => {
    fs.writeFileSync(path.join(root, 'etc/bad-settings'), 'ECS_INSTANCE_ATTRIBUTES=team\n');
  });
  await expectCauses(guest, /failed while preparing the node: .*ECS_INSTANCE_ATTRIBUTES/);
  await expectKeptOut(guest);
  await guest.sh('rm /etc/ecs/ecs.config && systemctl start ecs');
  await eventually(() => expect(guest.registrations).toHaveLength(1));
});

test.concurrent("a group's own user data and ECS settings are kept", async () => {
  const guest = await boot('own');
  await eventually(() => expect(guest.registrations).toHaveLength(1), BOOT_MS);
  const [{ config, memoryMiB }] = guest.registrations;
  expect(config).toMatch(/^ECS_LOGLEVEL=debug$/m);
  expect(guest.node.remaining().memory).toBe(memoryMiB - 256 - 1024);
  expect(guest.node.attributes()).toMatchObject({ team: 'genomics', 'hpc.capacity': 'own' });
  expect(await guest.sh('cat /var/log/own')).toBe('before\nafter\non exit 0\nlast on exit 0');
});

test.concurrent('a failure in another part of multipart user data has the node replaced', async () => {
  const guest = await boot('fails-in-other-part');
  await expectCauses(guest, /user data failed/);
  await expectReplaced(guest);
});

test.concurrent('a disk that fills before the gate is written has the node replaced', async () => {
  const guest = await boot('full-disk', ({ root }) => {
    execFileSync('mount', ['--mkdir', '-t', 'tmpfs', '-o', 'size=4k', 'full', path.join(root, 'opt/ecs-hpc')]);
  });
  await expectCauses(guest, /failed while writing its files/);
  await expectReplaced(guest);
  await eventually(async () => expect(await guest.sh('systemctl list-jobs --no-legend')).toBe(''));
  expect(await guest.unit('ecs', 'ExecMainStartTimestampMonotonic')).toBe('0');
  expect((await guest.run('systemctl is-enabled ecs')).stdout).toBe('disabled\n');
  expect((await guest.run('test -e /var/log/went-on')).code).toBe(1);
});
