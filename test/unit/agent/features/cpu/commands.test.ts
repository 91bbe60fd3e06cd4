import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { pci, scratchFolder, server, writeFiles } from './sysfs';

const AGENT = path.join(__dirname, '../../../../../bundle/agent/ecs-hpc-agent.js');

const root = scratchFolder();
writeFiles(root, { ...server(), ...pci('0000:a0:1c.0', 1) });
afterAll(() => fs.rmSync(root, { recursive: true }));

const run = (words: string) =>
  spawnSync(process.execPath, [AGENT, ...words.split(' '), '--root', root], { encoding: 'utf8', env: process.env });

function json(words: string) {
  const { status, stdout } = run(`${words} --json`);
  return { exit: status, ...JSON.parse(stdout) };
}

test('topology needs nothing but sysfs', () => {
  expect(json('topology')).toMatchObject({ exit: 0, counts: { packages: 2, numaNodes: 2, cores: 8, cpus: 16 } });
  expect(run('topology').stdout).toContain('node 1: socket 1, CPUs 4-7,12-15, 16 GiB\nGPU 0000:a0:1c.0: node 1\n');
});

test.each([
  ['--cpus 3 --near A0:1C.0', { exit: 0, cpus: [4, 5, 12, 13], mems: [1], unmet: [] }],
  ['--cpus 2 --near 01:00.0', { exit: 0, cpus: [0, 8], mems: [0], unmet: [expect.stringContaining('0000:01:00.0')] }],
  ['--cpus 17', { exit: 1, cpus: [], mems: [], unmet: ['it needs 17 CPUs, and 16 are free'] }],
  ['--cpus 1.5', { exit: 2, outcome: 'refused', message: expect.stringContaining('"1.5" is not a number of CPUs') }],
  ['--cpus 2 --near ../x', { exit: 2, outcome: 'refused', message: expect.stringContaining('not a PCI address') }],
])('cpu plan %s', (options, expected) => {
  expect(json(`cpu plan ${options}`)).toEqual(expected);
});
