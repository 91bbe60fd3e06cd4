import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { probe } from '../../../../../agent/features/hardware/disks';
import { prepareEfa } from '../../../../../agent/features/hardware/efa';
import { offerScratch, prepareInstanceStore } from '../../../../../agent/features/hardware/instance-store';
import { setHugePages, turnOffHyperthreads } from '../../../../../agent/features/hardware/kernel';
import { planVolume } from '../../../../../agent/features/hardware/volume-plan';
import { Host } from '../../../../../agent/platform/host';
import { EFA_DEVICES_FOLDER, SCRATCH_LINK } from '../../../../../lib/model/features/hardware/spec';

let host: Host;
beforeEach(() => {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), 'hardware-'));
  host = new Host(root, { PATH: `${root}/bin` });
  jest.spyOn(console, 'log').mockImplementation(() => {});
});
afterEach(() => fs.rmSync(host.path('/'), { recursive: true }));

function write(file, text) {
  fs.mkdirSync(path.dirname(host.path(file)), { recursive: true });
  fs.writeFileSync(host.path(file), text, { mode: 0o755 });
}
const read = (file) => fs.readFileSync(host.path(file), 'utf8');
const command = (name, body) => write(`/bin/${name}`, `#!/bin/sh\n${body}\n`);

describe('EFA', () => {
  function addDevice(number, { vendor = '0x1d0f', state = '4: ACTIVE' } = {}) {
    write(`/sys/class/infiniband_verbs/uverbs${number}/device/vendor`, `${vendor}\n`);
    write(`/sys/class/infiniband_verbs/uverbs${number}/ibdev`, `rdma${number}\n`);
    write(`/sys/class/infiniband/rdma${number}/ports/1/state`, `${state}\n`);
    write(`/dev/infiniband/uverbs${number}`, '');
  }
  const offered = () => fs.readdirSync(host.path(EFA_DEVICES_FOLDER));
  beforeEach(() => {
    command('modprobe', 'true');
    write('/proc/sys/kernel/osrelease', '6.1.0-1.amzn2023.x86_64\n');
  });

  test('waits for a late device, and forgets those of an earlier run', async () => {
    write(`${EFA_DEVICES_FOLDER}/uverbs0`, '');
    addDevice(0, { vendor: '0x15b3' });
    addDevice(1);
    setTimeout(() => addDevice(2), 300);
    await prepareEfa(host, 2);
    expect(offered()).toEqual(['uverbs1', 'uverbs2']);
  });

  test('waits on though the clock steps', async () => {
    const now = jest.spyOn(Date, 'now').mockImplementation(() => now.mock.calls.length * 3_600_000);
    setTimeout(() => addDevice(0), 300);
    await prepareEfa(host, 1).finally(() => now.mockRestore());
    expect(offered()).toEqual(['uverbs0']);
  });

  test.each([[{ vendor: '0x15b3' }], [{ state: '1: DOWN' }]])('does not count a device with %j', async (fault) => {
    addDevice(0);
    addDevice(1, fault);
    await expect(prepareEfa(host, 2, 0)).rejects.toThrow('1 of 2 EFA devices are active');
    expect(offered).toThrow('ENOENT');
  });

  test("installs the running kernel's driver only where it is missing", async () => {
    addDevice(0);
    command('dnf', 'echo "$*" >>"$ECS_HPC_ROOT/installed"');
    command('modprobe', '[ -e "$ECS_HPC_ROOT/installed" ]');
    await prepareEfa(host, 1);
    await prepareEfa(host, 1);
    expect(read('/installed')).toMatch(/^install .* \/lib\/modules\/6.1.0-1.amzn2023.x86_64\/.*efa.ko\*\n$/);
  });

  test('says so when no package has the driver', async () => {
    command('modprobe', 'exit 1');
    command('dnf', 'echo "Error: Unable to find a match" >&2; exit 1');
    await expect(prepareEfa(host, 1)).rejects.toThrow(/cannot load the EFA driver.*machineImage.*find a match/);
  });
});

describe('huge pages', () => {
  const COUNT = '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';

  test.each(['0\n', '9000\n'])('are set to the reserved amount from %j', (before) => {
    write(COUNT, before);
    setHugePages(host, 10_256);
    expect(read(COUNT)).toBe('5128');
  });

  test('fail the boot when the kernel takes fewer', () => {
    fs.mkdirSync(path.dirname(host.path(COUNT)), { recursive: true });
    fs.symlinkSync('/dev/null', host.path(COUNT));
    expect(() => setHugePages(host, 1024)).toThrow(/holds 0.* when asked for 1 GiB/);
  });
});

test.each([
  ['1', 'on', 'off'],
  ['0', 'notsupported', 'notsupported'],
])('with SMT active %s, its control goes from %s to %s', (active, before, after) => {
  write('/sys/devices/system/cpu/smt/active', `${active}\n`);
  write('/sys/devices/system/cpu/smt/control', before);
  turnOffHyperthreads(host);
  expect(read('/sys/devices/system/cpu/smt/control')).toBe(after);
});

describe('a disk with no signature', () => {
  const noise = randomBytes(2 ** 21);
  const zeros = Buffer.alloc(2 ** 21);

  test.each([
    ['zeros', 8, true, [zeros, zeros]],
    ['noise', 0, true, [noise, noise]],
    ['noise', 8, false, [noise, noise]],
    ['noise and zeros', 0, false, [zeros, noise]],
    ['noise and text', 0, false, [noise, Buffer.from('results '.repeat(512)), noise]],
  ])('of %s, with %i sectors written since the boot, is blank: %s', async (_, written, isBlank, parts) => {
    const content = Buffer.concat(parts);
    write('/dev/nvme1n1', content);
    write('/sys/block/nvme1n1/size', `${content.length / 512}\n`);
    write('/sys/block/nvme1n1/stat', `  90 0 4096 7 1 0 ${written} 0 0 12 7\n`);
    command('blkid', 'exit 2');
    expect(await probe(host, 'nvme1n1')).toEqual({ isBlank });
  });

  test('fails the boot when it does not answer', async () => {
    jest.useFakeTimers();
    const open = jest.spyOn(fs.promises, 'open').mockReturnValue(new Promise(() => {}));
    const probing = probe(host, 'nvme1n1');
    jest.advanceTimersByTime(60_000);
    jest.useRealTimers();
    open.mockRestore();
    await expect(probing).rejects.toThrow('nvme1n1 did not answer a read in 60s');
  });

  test('is not taken for blank when blkid fails', async () => {
    write('/dev/nvme1n1', '');
    command('blkid', 'exit 8');
    await expect(probe(host, 'nvme1n1')).rejects.toThrow('cannot tell what');
  });
});

test("stray files in the instance store's way are kept aside, and named", async () => {
  write('/sys/block/nvme1n1/device/model', 'Amazon EC2 NVMe Instance Storage\n');
  write('/dev/nvme1n1', '');
  command('blkid', 'echo TYPE=xfs; echo LABEL=ecs-hpc');
  command('mount', 'true');
  const strays = ['/var/lib/ecs-hpc/formatting', '/mnt/ecs-hpc', SCRATCH_LINK];
  for (const file of [`${strays[0]}/file`, strays[1], `${strays[2]}/file`]) write(file, 'kept');
  const reports = [];
  host.damagedFiles.onReport = (message) => reports.push(message);

  expect(await prepareInstanceStore(host, 1)).toBe(true);
  offerScratch(host);
  expect(fs.realpathSync(host.path(SCRATCH_LINK))).toBe(fs.realpathSync(host.path('/mnt/ecs-hpc/scratch')));
  expect(reports).toEqual(strays.map((file) => expect.stringContaining(`kept as ${host.path(file)}.damaged-`)));
});

describe('the mount of the instance store', () => {
  const mountWith = async (body) => {
    write('/sys/block/nvme1n1/device/model', 'Amazon EC2 NVMe Instance Storage\n');
    write('/dev/nvme1n1', '');
    command('blkid', 'echo TYPE=xfs; echo LABEL=ecs-hpc');
    command('mount', `echo "$4" >>"$ECS_HPC_ROOT/tried"; ${body}`);
    await prepareInstanceStore(host, 1);
    return read('/tried').trim().split('\n');
  };

  test('has project quotas', async () => {
    expect(await mountWith('true')).toEqual(['noatime,nosuid,nodev,prjquota']);
  });

  test('goes without them on a kernel that has none', async () => {
    const tried = await mountWith('case "$4" in *prjquota*) exit 32; esac');
    expect(tried).toEqual(['noatime,nosuid,nodev,prjquota', 'noatime,nosuid,nodev']);
  });

  test('fails the boot if it fails either way', async () => {
    await expect(mountWith('echo bad superblock >&2; exit 32')).rejects.toThrow('bad superblock');
  });
});

describe('the plan for the volume', () => {
  const CONTENTS = {
    blank: { isBlank: true },
    data: {},
    ours: { signature: 'xfs', label: 'ecs-hpc' },
    member: { signature: 'linux_raid_member', label: 'any:ecs-hpc' },
    theirs: { signature: 'xfs', label: 'results' },
    theirMember: { signature: 'linux_raid_member', label: 'host:0' },
    unsampled: { signature: 'btrfs', isBlank: true },
  };
  const plan = (kinds, unfinished = '') =>
    planVolume(
      kinds.split(' ').map((kind, index) => ({ name: `nvme${index}n1`, serial: `${index}`, ...CONTENTS[kind] })),
      [...unfinished],
    );

  test.each([
    ['blank', '', 'create'],
    ['blank blank', '', 'create'],
    ['ours', '', 'keep'],
    ['member member', '', 'keep'],
    ['data', '0', 'create'],
    ['member blank', '01', 'create'],
  ])('for "%s" with "%s" unfinished is to %s', (kinds, unfinished, expected) =>
    expect(plan(kinds, unfinished)).toBe(expected),
  );

  test.each([
    ['theirs', '', 'nvme0n1 holds xfs'],
    ['theirs', '0', 'nvme0n1 holds xfs'],
    ['unsampled', '', 'nvme0n1 holds btrfs'],
    ['blank data', '0', 'nvme1n1 holds data'],
    ['theirMember theirMember', '', 'nvme0n1 holds linux_raid_member'],
    ['ours blank', '', 'nvme0n1 holds xfs'],
    ['member blank', '', 'lost its part on /dev/nvme1n1'],
  ])('for "%s" with "%s" unfinished is refused', (kinds, unfinished, message) =>
    expect(() => plan(kinds, unfinished)).toThrow(message),
  );
});
