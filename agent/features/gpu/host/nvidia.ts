import { namesIn } from '../../../platform/files';
import type { Host } from '../../../platform/host';
import { SysfsFolder } from '../../../platform/sysfs';
import { fieldsAfterRefusal, fieldsInHelp, type GpuSample, readSample, WANTED_FIELDS } from '../smi-output';

const PCI_DEVICES = '/sys/bus/pci/devices';
const NVSWITCH = { vendor: '0x10de', class: '0x068000' };
/**
 * Eight GPUs on a fabric are a whole HGX board, which the host manages. Since the B200 its switches are not on the PCI
 * bus. Fewer are a share of a board, or a tray of a GB200 rack, and their fabric is managed elsewhere.
 */
const GPUS_OF_A_BOARD = 8;
/** What `systemctl is-active` exits with for a unit that is not active, and for one that does not exist. */
const NOT_ACTIVE = [3, 4];

export interface DeviceNodes {
  /** `/dev/nvidiaN`. */
  readonly gpus: number;
  /** `/dev/nvidiactl`, which shows only that the driver is loaded. */
  readonly control: boolean;
}

/** The NVIDIA driver, as the machine shows it. */
export class Nvidia {
  /** The fields that this driver has, once that is known. */
  private fields?: readonly string[];
  private hasSeenBoard = false;

  constructor(private readonly host: Host) {}

  deviceNodes(): DeviceNodes {
    const names = namesIn(this.host.path('/dev'));
    return { gpus: names.filter((name) => /^nvidia\d+$/.test(name)).length, control: names.includes('nvidiactl') };
  }

  /** Never rejects. `timeoutMs` covers every run of `nvidia-smi` that it takes. */
  async sample(timeoutMs: number): Promise<GpuSample> {
    const deadline = performance.now() + timeoutMs;
    const run = (...args: string[]) =>
      this.host.run('nvidia-smi', args, { timeoutMs: Math.max(1, Math.round(deadline - performance.now())) });

    if (!this.fields) {
      const help = await run('--help-query-gpu');
      if (help.code === 124) return readSample(help, []);
      this.fields = fieldsInHelp(help.stdout);
    }
    let asked = this.fields ?? WANTED_FIELDS;
    for (;;) {
      const result = await run(`--query-gpu=${asked.join(',')}`, '--format=csv');
      const fewer = fieldsAfterRefusal(asked, result);
      if (!fewer) {
        if (result.code === 0) this.fields = asked;
        const sample = readSample(result, asked);
        this.hasSeenBoard ||= sample.reportsFabric && sample.listed >= GPUS_OF_A_BOARD;
        return sample;
      }
      asked = fewer;
    }
  }

  /**
   * Whether the machine has NVSwitches and their manager is not running, so that new CUDA jobs can fail. GPUs go on
   * reporting a completed fabric after it has stopped. Nothing if systemd does not say. Ask after a `sample`.
   */
  async lacksFabricManager(): Promise<boolean | undefined> {
    if (!this.hasSeenBoard && !this.hasSwitchOnBus()) return false;
    const { code } = await this.host.run('systemctl', ['is-active', 'nvidia-fabricmanager'], { timeoutMs: 5000 });
    if (code === 0) return false;
    return NOT_ACTIVE.includes(code) ? true : undefined;
  }

  private hasSwitchOnBus(): boolean {
    const devices = new SysfsFolder(this.host.path(PCI_DEVICES));
    const isSwitch = (address: string) =>
      Object.entries(NVSWITCH).every(([name, value]) => devices.text(`${address}/${name}`) === value);
    return devices.entries().some(isSwitch);
  }
}
