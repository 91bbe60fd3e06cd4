import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { readTopology } from '../../../../../agent/features/cpu/host/read-topology';
import { cpuCount, cpusOf, type Topology } from '../../../../../agent/features/cpu/topology';
import { Host } from '../../../../../agent/platform/host';
import { formatIdList, idSet, parseIdList, parseIdMask } from '../../../../../lib/model/cpu-set';
import { checkProperties } from './history';
import { P4D_GPUS } from './p4d';
import { scratchFolder } from './sysfs';

/** Most of a capture's files, and nothing to do with topology. */
const BULK = ['memory[0-9]*', 'cpuidle', 'power', 'thermal_throttle', 'acpi_cppc'];

/** Tests of real machines' sysfs, as captured in `captures`. */
export function describeCaptures(captures: string) {
  const names = fs.readdirSync(captures).filter((name) => fs.existsSync(path.join(captures, name, 'expected.json')));
  const expectedOf = (name) => JSON.parse(fs.readFileSync(path.join(captures, name, 'expected.json'), 'utf8'));
  const topologies = new Map<string, Topology>();

  function captured(name: string): Topology {
    if (!topologies.has(name)) {
      const { archive, rootInArchive } = expectedOf(name);
      const folder = scratchFolder();
      try {
        execFileSync('tar', [
          '-xf',
          path.join(captures, name, archive),
          '-C',
          folder,
          ...BULK.map((name) => `--exclude=${name}`),
        ]);
        // Some folders of sysfs are read-only, and could not be emptied.
        execFileSync('chmod', ['-R', 'u+rwX', folder]);
        topologies.set(name, readTopology(new Host(path.join(folder, rootInArchive))));
      } finally {
        fs.rmSync(folder, { recursive: true });
      }
    }
    return topologies.get(name);
  }

  describe.each(names)('%s', (name) => {
    test('has the expected counts, nodes, siblings and devices', () => {
      const expected = expectedOf(name);
      const { cores, nodes, devices } = captured(name);
      const packageIds = idSet(cores.map((core) => core.package));

      expect({
        packages: packageIds.length,
        numaNodes: nodes.length,
        cores: cores.length,
        cpus: cpuCount(cores),
      }).toEqual(expected.counts);
      expect(packageIds).toEqual(expected.packageIds);
      expect(formatIdList(cpusOf(cores))).toBe(expected.onlineCpus);
      expect(cores.map(({ cpus }) => cpus)).toEqual(expected.cores.map((list) => parseIdList(list)));
      expect(nodes.map(({ id, cpus, memoryMiB }) => [String(id), formatIdList(cpus), memoryMiB])).toEqual(
        Object.keys(expected.nodes).map((id) => [
          id,
          expected.nodes[id].cpus,
          Math.floor(expected.nodes[id].memTotalKiB / 1024),
        ]),
      );
      for (const { address, vendor, numaNode } of expected.pciOfInterest) {
        const device = devices.find((each) => each.address === address);
        expect(`0x${device.vendor}`).toBe(vendor);
        if (numaNode !== '-1') expect(device.nodes).toEqual([Number(numaNode)]);
      }
    });

    test('keeps the properties over random arrivals and exits', () => checkProperties(captured(name)));
  });

  test.each([
    ['arm-gb10-hybrid', '0-4,10-14'],
    ['x86-alderlake-hybrid', '8-15'],
    ['x86-raptorlake-hybrid', '12-19'],
    ['x86-2s-pmem-only-nodes', ''],
  ])('the efficiency CPUs of %s are "%s"', (name, cpus) => {
    expect(formatIdList(cpusOf(captured(name).cores.filter(({ kind }) => kind === 'efficiency')))).toBe(cpus);
  });

  test('the p4d has its GPUs where our fixture says', () => {
    const layout = fs.readFileSync(path.join(captures, 'aws-gpu-layouts/p4d-24xl-topo.xml'), 'utf8');
    const gpus = layout
      .split('<cpu ')
      .slice(1)
      .flatMap((section, node) => {
        const local = parseIdMask(/affinity="([^"]+)"/.exec(section)[1]);
        return [...section.matchAll(/busid="([^"]+)" class="0x0302/g)].map(([, address]) => ({ address, node, local }));
      });
    expect(gpus).toEqual(P4D_GPUS);
  });
}
