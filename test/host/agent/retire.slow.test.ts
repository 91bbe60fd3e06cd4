import { eventually } from '../../support/eventually';
import { onBusyNode } from './busy-node';

test("at a retirement's deadline the job's container is stopped, and then the node goes", () =>
  onBusyNode(
    async ({ node, job }) => {
      expect(await node.agent('retire --deadline=0s')).toMatchObject({ outcome: 'done' });
      await job.exitCode();
      await eventually(() => expect(node.instance.terminated).toBe(true));
    },
    { endsTheJob: true },
  ));
