import { once } from 'node:events';
import * as http from 'node:http';
import { LOCAL_PLACEHOLDER_IMAGE, REGISTRY_PORT, SERVED_PLACEHOLDER_IMAGE } from '../../../lib/model/names';
import { type BedNode, eventually } from '../bed';
import { arnsOf, GIB, onBusyNode, problemsOf, reservationOf } from './busy-node';

jest.setTimeout(120_000);

const MIB_IN_BYTES = 1024 * 1024;

const standingPlaceholder = (node: BedNode) => node.handle(node.instance.tasks().find(({ service }) => service));

test('a placeholder runs unprivileged from the image that the node serves, in under 2 MiB', () =>
  onBusyNode(async ({ node }) => {
    for (const placeholder of [standingPlaceholder(node), ...node.placeholders('cache')]) {
      expect(await placeholder.inspect()).toMatchObject({
        State: { Running: true },
        Config: { Image: SERVED_PLACEHOLDER_IMAGE, User: '65534:65534' },
        HostConfig: { ReadonlyRootfs: true, NetworkMode: 'none' },
      });
      expect(placeholder.pullError).toBeUndefined();
      const cgroup = `/sys/fs/cgroup/memory/ecs/${placeholder.task.id}`;
      const used = Number(node.instance.read(`${cgroup}/memory.usage_in_bytes`));
      expect(used).toBeGreaterThan(0);
      expect(used).toBeLessThan(2 * MIB_IN_BYTES);
    }
  }));

test('a placeholder stops within two seconds, without waiting out a stop timeout', () =>
  onBusyNode(async ({ node }) => {
    const [placeholder] = node.placeholders('cache');
    const asked = Date.now();
    await node.docker.api('POST', `/containers/${placeholder.containerId}/stop?t=30`);
    expect(Date.parse((await placeholder.inspect()).State.FinishedAt) - asked).toBeLessThan(2000);
  }));

test('a placeholder killed from outside is reported, and replaced when room allows', () =>
  onBusyNode(async ({ bed, node }) => {
    const [victim, ...others] = node.placeholders('cache');
    // Keeps the agent from taking the room back before a rival task has.
    const endOutage = bed.sandbox.faults.inject({ kind: 'outage', action: 'ecs:StartTask' });
    await node.docker.cli('kill', victim.containerId);
    await victim.exitCode();
    const rival = await node.runTask({ memoryReservation: node.instance.remaining().memory });
    const before = await rival.vitals();
    endOutage();

    await eventually(async () => {
      expect(await reservationOf(node, 'cache')).toMatchObject({
        state: 'waiting',
        held: { memoryMiB: 2 * GIB },
        detail: expect.stringContaining('no room'),
      });
      expect(node.instance.attributes()).toMatchObject({ 'hpc.state': 'degraded', 'hpc.reserved-memory': '4096' });
    });
    expect(await problemsOf(node)).toEqual(['placeholder-lost']);
    expect(await rival.vitals()).toEqual(before);

    await node.docker.cli('kill', rival.containerId);

    expect(await node.whole()).toMatchObject({ state: 'ready' });
    expect(node.held('cache').memory).toBe(3 * GIB);
    expect(arnsOf(node, 'cache')).toEqual([...others.map(({ task }) => task.arn), expect.any(String)]);
    expect((await reservationOf(node, 'cache')).detail).toContain('stopped from outside');
  }));

test("a node whose registry's port is taken says so, and holds with Docker's copy of the image", () =>
  onBusyNode(async ({ node }) => {
    await node.instance.daemon.kill();
    const outsider = http.createServer((_, response) => response.writeHead(404, { connection: 'close' }).end());
    await once(outsider.listen(REGISTRY_PORT, node.instance.env.ECS_HPC_REGISTRY_HOST), 'listening');
    try {
      await node.instance.startDaemon();
      await node.agent('reserve late --memory=100MiB');
      await node.whole();
      expect(node.placeholders('late')[0].pullError).toMatch(/^CannotPullImageManifestError/);
      expect(await problemsOf(node)).toEqual(['placeholder-image-not-served']);
    } finally {
      outsider.close();
    }
    await eventually(async () => expect(await problemsOf(node)).toEqual([]));
  }));

describe('an image that was removed comes back', () => {
  const removeImage = (node: BedNode) =>
    node.docker.cli('rmi', '--force', LOCAL_PLACEHOLDER_IMAGE, SERVED_PLACEHOLDER_IMAGE);

  test('for a live reservation', () =>
    onBusyNode(async ({ node }) => {
      await removeImage(node);
      expect(await node.agent('reserve cache --memory=4GiB')).toMatchObject({ outcome: 'done' });
      expect(node.held('cache').memory).toBe(4 * GIB);
      expect(node.placeholders('cache').flatMap(({ pullError }) => pullError ?? [])).toEqual([]);
    }));

  test('for the standing placeholder', () =>
    onBusyNode(async ({ node }) => {
      const standing = standingPlaceholder(node);
      await removeImage(node);
      await node.docker.cli('kill', standing.containerId);
      await standing.exitCode();
      await eventually(() => expect(standingPlaceholder(node).task?.lastStatus).toBe('RUNNING'));
      await node.whole();
    }));
});
