import type * as ecs from 'aws-cdk-lib/aws-ecs';
import { Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { CPU_LABELS } from '../../model/features/cpu/spec';
import { checkName } from '../../model/names';
import { checkedFor } from '../../private/validation';
import { ClassReference, label } from './class-reference';
import type { ICpuClass } from './cpu-class-interface';

/** What identifies a CPU class that is defined in another app. */
export interface CpuClassAttributes {
  /** The name that was given to `addCpuClass`. */
  readonly cpuClassName: string;
}

/** CPU classes are made by `addCpuClass`, on an `HpcCapacity` or a `NodeAgent`. */
export class CpuClass {
  /** Refers to a class that another app defines. */
  public static fromCpuClassAttributes(scope: Construct, id: string, attrs: CpuClassAttributes): ICpuClass {
    const { cpuClassName } = attrs;
    if (!Token.isUnresolved(cpuClassName)) checkedFor(scope, () => checkName('cpuClassName', cpuClassName));
    return new ClassReference(scope, id, cpuClassName);
  }

  /** Makes the agent leave the CPUs of `container` alone: it may run on any, dedicated and system CPUs included. */
  public static preserve(container: ecs.ContainerDefinition): void {
    label(container, CPU_LABELS.preserve, 'true');
  }

  private constructor() {}
}
