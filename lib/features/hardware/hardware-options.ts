import type { Size } from 'aws-cdk-lib/core';

/** The hardware that each instance sets up, and checks, before it joins the cluster. */
export interface HardwareOptions {
  /**
   * Whether instances have Elastic Fabric Adapters. One joins only when all of its adapters work.
   *
   * `HpcCapacity` also creates the interfaces, their security group and a cluster placement group, and launches
   * in one Availability Zone. With `NodeAgent` those are yours to define.
   *
   * @default false
   */
  readonly efa?: boolean;

  /**
   * The huge pages to set aside for libfabric's buffers: a multiple of 2 MiB, or 0 for none. Needs `efa`.
   *
   * They are kept from the scheduler, by a standing reservation named `efa-huge-pages`.
   *
   * @default Size.mebibytes(10256)
   */
  readonly efaHugePages?: Size;

  /**
   * The memory to set aside as 2 MiB huge pages, besides EFA's: a multiple of 2 MiB, 6 or more.
   *
   * It is kept from the scheduler, by a standing reservation named `huge-pages`.
   *
   * @default - none
   */
  readonly hugePages?: Size;

  /**
   * Whether to make one scratch volume of the instance's local NVMe disks.
   *
   * It outlasts a reboot, and is lost when the instance stops.
   *
   * @default - true with `dockerOnInstanceStore`, otherwise false
   */
  readonly instanceStore?: boolean;

  /**
   * Whether Docker keeps its images, containers and volumes on the instance store, in place of the root volume.
   *
   * They are lost when the instance stops. A type that has no local disks keeps them on the root volume.
   *
   * @default false
   */
  readonly dockerOnInstanceStore?: boolean;

  /**
   * Whether each core runs all of its threads. Without, a vCPU is a whole core, and there are fewer.
   *
   * @default true
   */
  readonly hyperthreading?: boolean;
}

/** Where a container sees the instance store. */
export interface InstanceStoreMountOptions {
  /** An absolute path in the container, such as `/scratch`. */
  readonly containerPath: string;
}

/** Which VPC endpoints to add. */
export interface NodeEndpointOptions {
  /**
   * The services that the VPC already has endpoints for, by their short names, such as `s3` and `ecr.dkr`.
   *
   * @default - every endpoint is added
   */
  readonly existingServices?: string[];
}
