import { NODE_PATHS } from '../../../lib/model/layout';
import { hardwareOf } from '../node/hardware';
import { filesWrittenBy } from '../node/user-data';
import type { Sandbox } from '../sandbox';
import type { Group } from '../services/auto-scaling';

/** Boots one of a group's instances. One whose user data installs no agent of ours only registers with ECS. */
export async function bootMember(sandbox: Sandbox, { name: capacity, launch }: Group): Promise<unknown> {
  const files = filesWrittenBy(launch.userData);
  if (NODE_PATHS.spec in files) return sandbox.launch({ capacity });
  const node = await sandbox.launchExternal({ capacity });
  const { memTotalKiB, cpus } = hardwareOf(node.instanceType);
  return node.terminated || node.register(files[NODE_PATHS.ecsConfig] ?? '', memTotalKiB, cpus);
}
