/** Each shape in which the driver reports to the kernel log: the text, its code, whether it is fatal, and the GPU. */
export const KERNEL_SHAPES: [text: string, code: string, fatal: boolean, gpu?: string][] = [
  ['NVRM: Xid (0000:03:00): 14, Channel 00000001', 'xid-14', false, '0000:03:00'],
  [
    "NVRM: Xid (PCI:0000:05:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.",
    'xid-79',
    true,
    '0000:05:00',
  ],
  ['NVRM: Xid (PCI:0000:9b:00): 119, pid=77, name=nvidia-smi, Timeout after 6s', 'xid-119', true, '0000:9b:00'],
  [
    'NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)',
    'xid-154',
    true,
    '0009:01:00',
  ],
  [
    'NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)',
    'xid-154',
    false,
    '0009:01:00',
  ],
  ['NVRM: Xid (PCI:0018:01:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x004505c6)', 'xid-149', true, '0018:01:00'],
  ['NVRM: Xid (PCI:0018:01:00): 145, RLW_SRC_TRACK  Nonfatal XC0 i0 Link 02 (0x0)', 'xid-145', false, '0018:01:00'],
  ['NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.', 'lost', true, '0000:18:00'],
  [
    'NVRM: The NVIDIA GPU 0000:b3:00.0\nNVRM: (PCI ID: 10de:26b5) installed in this system has\n' +
      'NVRM: fallen off the bus and is not responding to commands.',
    'lost',
    true,
    '0000:b3:00',
  ],
  ['nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error', 'sxid-12028', false],
];
