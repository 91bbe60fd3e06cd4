import { findReply } from '../../../../../bin/ecs-hpc/features';
import { NOW, PLAIN, statusReply, target } from '../../fixtures';
import { statusText } from '../../wiring';

function linesFor(...gpus) {
  const instances = gpus.map((gpu, index) => ({
    ...target(index),
    outcome: 'done' as const,
    message: '',
    node: findReply(JSON.stringify(statusReply({ gpu }))).status,
  }));
  return statusText({ cluster: 'hpc', capacities: ['gpu'], instances, now: NOW }, PLAIN).split('\n');
}

test('status has a column for GPUs only where a node has some, and notes their warnings', () => {
  const healthy = { state: 'healthy', expected: 4, found: 4, warnings: [] };
  const lines = linesFor(
    { ...healthy, warnings: [{ code: 'xid-31', message: 'MMU fault' }] },
    { ...healthy, state: 'degraded', registered: 3 },
    { ...healthy, state: 'failed', fault: { code: 'xid-79', message: 'off the bus' } },
    undefined,
  );
  const lastCells = lines.slice(2, 7).map((line) => line.trim().split(' ').at(-1));
  expect(lastCells).toEqual(['GPUS', 'healthy:4/4', 'degraded:3/4', 'failed:xid-79', '-']);
  expect(lines.at(-1)).toMatch(/GPU warning xid-31: MMU fault/);
  expect(linesFor(undefined).join()).not.toContain('GPUS');
});
