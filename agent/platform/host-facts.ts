import * as fs from 'node:fs';
import { type Amounts, CPU_UNITS_PER_VCPU, sum } from '../../lib/model/quantities';
import type { Host } from './host';

function read(host: Host, file: string): string {
  return fs.readFileSync(host.path(file), 'utf8').trim();
}

/** The totals from which the ECS agent registers: MemTotal in whole MiB, and 1,024 units for each online CPU. */
export function readHostSize(host: Host): Amounts {
  const kib = /^MemTotal:\s+(\d+) kB/m.exec(read(host, '/proc/meminfo'))?.[1];
  if (kib === undefined) throw new Error('/proc/meminfo has no MemTotal');
  const ranges = read(host, '/sys/devices/system/cpu/online').split(',');
  const cpus = ranges.map((range) => range.split('-').map(Number)).map(([first = 0, last = first]) => last - first + 1);
  return { memory: Math.floor(Number(kib) / 1024), cpu: sum(cpus) * CPU_UNITS_PER_VCPU };
}

export function readBootId(host: Host): string {
  return read(host, '/proc/sys/kernel/random/boot_id');
}
