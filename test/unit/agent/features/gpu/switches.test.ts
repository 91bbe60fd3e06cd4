import { checkGpus } from '../../../../../agent/features/gpu/check';
import { Nvidia } from '../../../../../agent/features/gpu/host/nvidia';
import { KernelLineParser } from '../../../../../agent/features/gpu/kernel-lines';
import { useMachines } from './gpu-host';

describe("a switch's error", () => {
  const SHAPES = {
    F: 'Fatal, Link 07 an error (First)',
    1: 'Severity 1 Engine instance 07 Sub-engine instance 00',
    N: 'Non-fatal, Link 07 an error',
    0: 'Severity 0 Engine instance 07 Sub-engine instance 00',
    C: 'Correctable, Link 07 an error',
    D: 'Data {0x00000001, 0x00000000}',
    P: 'a Fatal word in plain text',
  };

  test.each([
    ['to the fabric', [10003, 12020, 22003, 22011, 23001, 23009, 23017], '01FNCDP'],
    ['to a port', [11001, 14017, 19070, 20034, 22012, 24007], '1FP'],
    ['not at all', [10001, 10004, 11012, 12028, 19084, 20001, 22013], ''],
    ['as the driver says', [10008, 20009, 23000, 23018, 28006], '1F'],
  ])('is fatal %s', (_, codes, fatalShapes) => {
    for (const sxid of codes) {
      for (const [name, detail] of Object.entries(SHAPES)) {
        const line = `nvidia-nvswitch4: SXid (PCI:0000:c4:00.0): ${sxid}, ${detail}`;
        expect(new KernelLineParser().push(`3,1,1,-;${line}\n`)).toEqual([
          { code: `sxid-${sxid}`, message: line, fatal: fatalShapes.includes(name) },
        ]);
      }
    }
  });
});

describe('the fabric manager', () => {
  const machineWith = useMachines();
  const ON_A_FABRIC = { 'fabric.state': 'Completed', 'fabric.status': 'Success' };

  function machineOf(gpus, fields, pciClass, systemctl) {
    const machine = machineWith(gpus);
    machine.gpus.answerFor(gpus, fields);
    machine.write('/sys/bus/pci/devices/0000:c4:00.0/vendor', '0x10de\n');
    machine.write('/sys/bus/pci/devices/0000:c4:00.0/class', `${pciClass}\n`);
    machine.write('/sys/bus/pci/devices/stray/vendor/folder', '');
    machine.setCommand('systemctl', systemctl);
    return machine;
  }

  test.each([
    ['p4d', 8, {}, '0x068000', true],
    ['p5', 8, ON_A_FABRIC, '0x068000', true],
    ['p6-b200', 8, ON_A_FABRIC, '0x030200', true],
    ['p5.4xlarge', 1, ON_A_FABRIC, '0x030200', false],
    ['p6e-gb200', 4, ON_A_FABRIC, '0x060400', false],
    ['g6e.48xlarge', 8, {}, '0x030200', false],
  ])('on a machine like %s', async (_, gpus, fields, pciClass, isMissed) => {
    const { problems } = await checkGpus(machineOf(gpus, fields, pciClass, 'exit 3').host, gpus);
    expect(problems).toEqual(isMissed ? [expect.stringMatching(/^no-fabric: .*nvidia-fabricmanager/)] : []);
  });

  test.each([
    [0, false],
    [3, true],
    [4, true],
    [1, undefined],
    [124, undefined],
    [127, undefined],
  ])('with an exit status of %i from systemctl, is lacking: %s', async (code, isLacking) => {
    const { host } = machineOf(8, {}, '0x068000', `exit ${code}`);
    expect(await new Nvidia(host).lacksFabricManager()).toBe(isLacking);
  });
});
