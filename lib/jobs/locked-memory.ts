import type { Size } from 'aws-cdk-lib/core';
import { formatMemory, InputError, MAX_AMOUNT } from '../model/quantities';
import { readSize } from '../private/size';

/** How much memory each process of a job may lock, which RDMA does with every buffer. */
export class LockedMemory {
  /** No limit but the job's own memory. */
  public static unlimited(): LockedMemory {
    return new LockedMemory(-1);
  }

  /** Up to `size`, which must be less than 2 GiB: ECS takes the limit as a 32-bit number of bytes. */
  public static upTo(size: Size): LockedMemory {
    const bytes = readSize('the size of LockedMemory.upTo', size, { unit: 'bytes', round: 'down' });
    if (bytes <= MAX_AMOUNT) return new LockedMemory(bytes);
    throw new InputError(
      `the size of LockedMemory.upTo is ${formatMemory(Math.ceil(bytes / 1024 ** 2))}, and ECS takes less than 2 GiB; use LockedMemory.unlimited()`,
    );
  }

  /** @param limit the value of the `memlock` ulimit: bytes, or -1 for none */
  private constructor(public readonly limit: number) {}
}
