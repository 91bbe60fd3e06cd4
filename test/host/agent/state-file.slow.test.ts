import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { NODE_PATHS } from '../../../lib/model/layout';
import { eventually } from '../bed';
import { arnsOf, GIB, onBusyNode, problemsOf, reservationOf } from './busy-node';

jest.setTimeout(120_000);

const STATE_FOLDER = path.dirname(NODE_PATHS.state);

describe('on a full disk', () => {
  /** Runs `scenario` with the state on a real, small file system that has no block left. */
  async function onFullDisk(scenario) {
    let disk;
    const prepareRoot = (root) => {
      disk = path.join(root, STATE_FOLDER);
      execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=64k', 'disk', disk]);
    };
    await onBusyNode(
      async ({ node }) => {
        try {
          const filler = path.join(disk, 'filler');
          expect(() => fs.writeFileSync(filler, Buffer.alloc(64 * 1024))).toThrow('ENOSPC');
          await scenario(node, () => fs.rmSync(filler));
        } finally {
          execFileSync('umount', ['--lazy', disk]);
        }
      },
      { prepareRoot },
    );
  }

  test('changes are refused, the state survives a crash, and all works again once there is room', () =>
    onFullDisk(async (node, makeRoom) => {
      const stored = node.instance.read(NODE_PATHS.state);
      const placeholders = arnsOf(node, 'cache');

      for (const change of ['reserve cache --memory=1GiB', 'reserve other --memory=1GiB', 'release cache']) {
        expect(await node.agent(change)).toMatchObject({
          outcome: 'refused',
          message: expect.stringMatching(/nothing changed.*no space left/i),
        });
      }
      expect(await problemsOf(node)).toContain('state-unwritable');

      await node.instance.daemon.kill();
      await node.instance.startDaemon();
      await node.whole();
      expect(await reservationOf(node, 'cache')).toMatchObject({ held: { memoryMiB: 3 * GIB } });
      expect(node.instance.read(NODE_PATHS.state)).toBe(stored);
      expect([...arnsOf(node, 'cache'), ...arnsOf(node, 'other')]).toEqual(placeholders);

      makeRoom();
      expect(await node.agent('reserve cache --memory=1GiB')).toMatchObject({ outcome: 'done' });
      expect(node.held('cache').memory).toBe(GIB);
      expect(await problemsOf(node)).toEqual([]);
    }));

  test('a killed placeholder is still replaced, and only once, though the agent crashes with that unwritten', () =>
    onFullDisk(async (node) => {
      const [victim] = node.placeholders('cache');
      await node.docker.cli('kill', victim.containerId);
      await victim.exitCode();
      await eventually(() => expect(node.held('cache').memory).toBe(3 * GIB));
      const placeholders = arnsOf(node, 'cache');

      await node.instance.daemon.kill();
      await node.instance.startDaemon();
      await node.whole();
      expect(arnsOf(node, 'cache')).toEqual(placeholders);
    }));
});

test.each([
  ['cut in half', (size) => Math.floor(size / 2)],
  ['emptied', () => 0],
])('a state file %s is reported and kept, and reservations are recovered from their placeholders', (_, sizeAfter) =>
  onBusyNode(async ({ bed, node }) => {
    await node.agent('reserve encoder --memory=1GiB --cpu=1vcpu');
    const placeholders = [arnsOf(node, 'cache'), arnsOf(node, 'encoder')];
    await node.instance.daemon.kill();
    const file = node.instance.path(NODE_PATHS.state);
    fs.truncateSync(file, sizeAfter(fs.statSync(file).size));
    const damaged = fs.readFileSync(file);

    await node.instance.startDaemon();

    await eventually(async () => {
      expect((await node.status()).reservations.filter(({ kind }) => kind === 'live')).toEqual(
        expect.arrayContaining([
          expect.objectContaining({ name: 'cache', state: 'held', held: { memoryMiB: 3 * GIB, cpuUnits: 0 } }),
          expect.objectContaining({ name: 'encoder', state: 'held', held: { memoryMiB: GIB, cpuUnits: 1024 } }),
        ]),
      );
      expect(node.instance.attributes()['hpc.state']).toBe('degraded');
    });
    const { problems } = await node.status();
    expect(problems.map(({ code }) => code)).toContain('reservation-recovered');
    const [, kept] = /kept as (\S+);/.exec(problems.find(({ code }) => code === 'state-damaged').message);
    expect(fs.readFileSync(kept)).toEqual(damaged);
    expect([arnsOf(node, 'cache'), arnsOf(node, 'encoder')]).toEqual(placeholders);
    expect(bed.sandbox.calls.filter(({ action }) => action === 'ecs:StopTask')).toEqual([]);

    expect(await node.agent('release cache')).toMatchObject({ outcome: 'done' });
    await eventually(() => expect(arnsOf(node, 'cache')).toEqual([]));
    expect(arnsOf(node, 'encoder')).toEqual(placeholders[1]);
  }),
);

test('a state file from a newer version is refused and left untouched, as is everything on the node', () =>
  onBusyNode(async ({ bed, node }) => {
    const { instance } = node;
    await instance.daemon.stop();
    const ours = instance.read(NODE_PATHS.state);
    const newer = '{ "version": 99,\n  "shape": ["unknown", "é"] }';
    instance.write(NODE_PATHS.state, newer);
    const files = fs.readdirSync(instance.path(STATE_FOLDER));
    const before = { tasks: instance.tasks().map(({ arn }) => arn), calls: bed.sandbox.calls.length };

    instance.daemon.start();

    await eventually(() => expect(instance.daemon.exitCode).toBe(78));
    expect(await node.agent('release cache')).toMatchObject({
      outcome: 'refused',
      message: expect.stringMatching(/state\.json.*99/),
    });
    expect(instance.read(NODE_PATHS.state)).toBe(newer);
    expect(fs.readdirSync(instance.path(STATE_FOLDER))).toEqual(files);
    expect({ tasks: instance.tasks().map(({ arn }) => arn), calls: bed.sandbox.calls.length }).toEqual(before);

    instance.write(NODE_PATHS.state, ours);
    await instance.startDaemon();
    await node.whole();
    expect(await reservationOf(node, 'cache')).toMatchObject({ held: { memoryMiB: 3 * GIB } });
  }));
