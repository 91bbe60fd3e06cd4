import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type { IConstruct } from 'constructs';

/** A named way of giving containers cores of their own. */
export interface ICpuClass extends IConstruct {
  /** The name by which instances know the class. */
  readonly cpuClassName: string;

  /**
   * Gives `container` whole cores of its own, as many vCPUs as its `cpu` says.
   *
   * This only labels the container. Run its task on a capacity that has a class of this name.
   */
  applyTo(container: ecs.ContainerDefinition): void;
}
