import { GPU_ATTRIBUTE } from './features/gpu/gpu';
import { ATTRIBUTES } from './names';
import { PARTITION_ATTRIBUTE } from './features/partitions/partitions';
import { POOLS_ATTRIBUTE } from './features/pools/pools';
import { fixedAttributes, type NodeSpec } from './spec';

/** Every attribute that a node of this spec has from us. They count towards ECS's ten. */
export function agentAttributeNames(spec: NodeSpec): string[] {
  return [
    ...Object.keys(fixedAttributes(spec)),
    ATTRIBUTES.state,
    ATTRIBUTES.reservedMemory,
    ATTRIBUTES.reservedCpu,
    ...(spec.pools ? [POOLS_ATTRIBUTE] : []),
    ...(spec.partition ? [PARTITION_ATTRIBUTE] : []),
    ...(spec.gpu ? [GPU_ATTRIBUTE] : []),
  ];
}
