import * as fs from 'node:fs';
import { HUGE_PAGE_MIB } from '../../../lib/model/features/hardware/spec';
import { formatMemory } from '../../../lib/model/quantities';
import { logBoot } from '../../platform/boot-log';
import { describeError } from '../../platform/errors';
import { readIfPresent } from '../../platform/files';
import type { Host } from '../../platform/host';

const HUGE_PAGES = `/sys/kernel/mm/hugepages/hugepages-${HUGE_PAGE_MIB * 1024}kB/nr_hugepages`;
const SMT = '/sys/devices/system/cpu/smt';

/** Also lowers a count that the image set: pages beyond the reserved ones would be promised to tasks. */
export function setHugePages(host: Host, mib: number): void {
  const file = host.path(HUGE_PAGES);
  const heldMiB = () => Number(fs.readFileSync(file, 'utf8')) * HUGE_PAGE_MIB;
  if (heldMiB() === mib) return;
  // The kernel takes what it can, and reports no shortfall.
  fs.writeFileSync(file, String(mib / HUGE_PAGE_MIB));
  if (heldMiB() !== mib) {
    throw new Error(
      `the kernel holds ${formatMemory(heldMiB())} of huge pages when asked for ${formatMemory(mib)}; ` +
        'give a smaller hugePages, or use a larger instance type',
    );
  }
  logBoot(`set aside ${formatMemory(mib)} of huge pages`);
}

/** For the instances that EC2 could not launch with one thread a core. */
export function turnOffHyperthreads(host: Host): void {
  if (readIfPresent(host.path(`${SMT}/active`))?.trim() !== '1') return;
  try {
    fs.writeFileSync(host.path(`${SMT}/control`), 'off');
  } catch (error) {
    throw new Error(`hyperthreading is false, but the kernel keeps its threads: ${describeError(error)}`);
  }
  logBoot('took the second thread of each core offline');
}
