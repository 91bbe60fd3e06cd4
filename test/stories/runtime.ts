import * as fs from 'node:fs';
import { POOLS_FOLDER } from '../../lib/model/features/pools/spec';
import type { TaskRuntime } from '../sandbox/ecs/driver';
import type { LocalNode } from '../sandbox/node/local-node';

/** `mount` is a stand-in, so the links are not also at the path that tasks bind. */
const LINKS = '/run/ecs-hpc/pool-links';

/** What a task that starts now would read in a pool's file `model`. `pool` is `NAME` or `NAME@VERSION`. */
export function modelIn(node: LocalNode, pool: string): string | undefined {
  const file = `${LINKS}/${pool}/model`;
  return fs.existsSync(node.path(file)) ? node.read(file) : undefined;
}

/** Runs nothing, but refuses a task whose pool is not there, as Docker does in test/host/pools. */
export const mountCheckingRuntime: TaskRuntime = {
  async start({ definition }, node: LocalNode) {
    for (const { host } of definition.volumes ?? []) {
      const source = host?.sourcePath;
      if (source?.startsWith(POOLS_FOLDER) && !fs.existsSync(node.path(source.replace(POOLS_FOLDER, LINKS)))) {
        throw new Error(`error while creating mount source path '${source}'`);
      }
    }
  },
  async stop() {},
};
