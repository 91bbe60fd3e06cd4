/** What a node sets up at boot. A part that is absent is left as the image has it. */
export interface HardwareSpec {
  /** The number of EFA devices that must work. */
  readonly efaDevices?: number;
  /** The size of the pool of 2 MiB pages. Standing reservations hold the same amount. */
  readonly hugePagesMiB?: number;
  /** With `minDisks` 0, an instance that has no disks joins without the volume. */
  readonly instanceStore?: { readonly minDisks: number };
  /** Only with `instanceStore`. */
  readonly dockerOnInstanceStore?: boolean;
  readonly hyperthreadsOff?: boolean;
}

export const HUGE_PAGE_MIB = 2;

/** The standing reservations that hold the huge pages. */
export const HUGE_PAGE_RESERVATIONS = { efa: 'efa-huge-pages', other: 'huge-pages' } as const;

/* Task definitions spell the two paths below, so they cannot change. */

/** Holds the EFA devices and no other RDMA device. Docker maps every device in a folder. */
export const EFA_DEVICES_FOLDER = '/dev/ecs-hpc/efa';

/** A link to the tasks' folder on the instance store. Where there is none it dangles, and Docker refuses the task. */
export const SCRATCH_LINK = '/run/ecs-hpc/scratch';
