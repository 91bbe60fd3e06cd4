import { Token } from 'aws-cdk-lib/core';
import type { NodeAgentOptions } from '../../node/node-agent-options';

/** The types on which, says the README of the ECS-optimized images, GPU tasks need `vm.overcommit_memory=1`. */
const NEEDS_OVERCOMMIT = 'g6f.large';
const FILE = '/etc/sysctl.d/90-ecs-hpc.conf';
/** Holds the instance type. */
const PRODUCT_NAME = '/sys/class/dmi/id/product_name';

/** Boot commands that turn overcommit on where it is needed, and on no other type of a mixed group. */
export function overcommitCommands({ instanceTypes, instanceTypeFigures = [] }: NodeAgentOptions): string[] {
  const mayBeOne = instanceTypeFigures.some(
    ({ instanceType, gpuCount }) => gpuCount === 1 && Token.isUnresolved(String(instanceType)),
  );
  if (!mayBeOne && !instanceTypes.map(String).includes(NEEDS_OVERCOMMIT)) return [];
  const commands = [`echo vm.overcommit_memory=1 >${FILE}`, `sysctl -qp ${FILE}`];
  if (!mayBeOne && instanceTypes.length === 1) return commands;
  return [`if grep -qxF ${NEEDS_OVERCOMMIT} ${PRODUCT_NAME}; then`, ...commands, 'fi'];
}
