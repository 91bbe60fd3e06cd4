import * as fs from 'node:fs';
import { EFA_DEVICES_FOLDER, SCRATCH_LINK } from '../../../lib/model/features/hardware/spec';
import { Sandbox, synthesize } from '../../sandbox';
import { hardwareOf } from '../../sandbox/node/hardware';

test('a node with all of it registers without its huge pages and its second threads', async () => {
  const app = await synthesize({ app: 'test/e2e/hardware/node.app.ts' });
  const sandbox = await Sandbox.start({ app, instances: 1 });
  try {
    const [node] = sandbox.nodes;
    const memory = Math.floor(hardwareOf('r6idn.32xlarge').memTotalKiB / 1024);
    expect(node.remaining()).toMatchObject({ memory: memory - 10_256 - 4096, cpu: 64 * 1024 });
    expect(node.attributes().team).toBe('cfd');
    expect(fs.readdirSync(node.path(EFA_DEVICES_FOLDER))).toEqual(['uverbs0', 'uverbs1']);
    expect(fs.statSync(node.path(SCRATCH_LINK)).isDirectory()).toBe(true);
    expect(node.standInCalls()).toContainEqual(expect.stringMatching(/^mdadm --create .*--raid-devices=4/));
  } finally {
    await sandbox.stop();
    fs.rmSync(app, { recursive: true });
  }
}, 180_000);
