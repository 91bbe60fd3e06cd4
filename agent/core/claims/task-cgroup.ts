import * as fs from 'node:fs';
import { BYTES_PER_MIB } from '../../../lib/model/quantities';
import { readIfPresent } from '../../platform/files';
import type { Host } from '../../platform/host';
import type { TaskCgroup, TaskMemory } from '../node/ports';

/** The parent of every task's cgroup, under cgroup v2 and v1. */
const LAYOUTS = [
  { folder: '/sys/fs/cgroup/ecstasks.slice', cap: 'memory.max', use: 'memory.current', cache: 'inactive_file' },
  {
    folder: '/sys/fs/cgroup/memory/ecs',
    cap: 'memory.limit_in_bytes',
    use: 'memory.usage_in_bytes',
    cache: 'total_inactive_file',
  },
];

/**
 * Writes the cgroup's files, because changing the slice's unit through systemd can cut tasks off from
 * their devices on older images. If systemd puts its own value back, the next pass corrects it.
 */
export class HostTaskCgroup implements TaskCgroup {
  constructor(private readonly host: Host) {}

  read(): TaskMemory | undefined {
    const layout = this.layout();
    if (!layout) return undefined;
    const read = (file: string) => readIfPresent(this.host.path(`${layout.folder}/${file}`)) ?? '';
    const cache = new RegExp(`^${layout.cache} (\\d+)$`, 'm').exec(read('memory.stat'))?.[1] ?? 0;
    const cap = read(layout.cap).trim();
    return {
      capMiB: cap === 'max' ? Number.POSITIVE_INFINITY : Math.floor(Number(cap) / BYTES_PER_MIB),
      useMiB: Math.ceil((Number(read(layout.use)) - Number(cache)) / BYTES_PER_MIB),
    };
  }

  setCap(mib: number): void {
    const layout = this.layout();
    if (layout) fs.writeFileSync(this.host.path(`${layout.folder}/${layout.cap}`), String(mib * BYTES_PER_MIB));
  }

  private layout() {
    return LAYOUTS.find(({ folder, cap }) => fs.existsSync(this.host.path(`${folder}/${cap}`)));
  }
}
