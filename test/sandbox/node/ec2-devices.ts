/*
 * What EC2 gives an instance, by the figures of DescribeInstanceTypes. The library has a table of its own, and the
 * sandbox must not use it for these: a wrong count there would then be met by an equally wrong machine.
 */

/** By families, then by count: the sizes that have that many. Other types have none. */
type Counts = Record<string, Record<number, string>>;

const ONE_THREAD_PER_CORE = `
  a1 c1 c6g c6gd c6gn c7a c7g c7gd c7gn c8a c8g c8gb c8gd c8gn c9g c9gd g5g g7 hpc6a hpc6id hpc7a hpc7g hpc8a i4g
  i8g i8ge im4gn is4gen m1 m2 m6g m6gd m7a m7g m7gd m8a m8azn m8g m8gb m8gd m8gn m9g m9gd r6g r6gd r7a r7g r7gd r8a
  r8g r8gb r8gd r8gn t1 t2 t4g x2gd x8aedz x8g`.split(/\s+/);

// biome-ignore format: a table
const EFA_DEVICES: Counts = {
  'c5n': { 1: '9xlarge 18xlarge metal' },
  'c6a m6a r6a': { 1: '48xlarge metal' },
  'c6gn i4g im4gn': { 1: '16xlarge' },
  'c6i c6id i4i m6i m6id r6i r6id x2idn x2iedn': { 1: '32xlarge metal' },
  'c6in m6idn m6in r6idn r6in': { 2: '32xlarge metal' },
  'c7a c7i c8a c9g c9gd i7ie i8g i8ge m7a m7i m8a m9g m9gd r7a r7i r8a': { 1: '48xlarge metal-48xl' },
  'c7g c7gd c7gn m7g m7gd r7g r7gd': { 1: '16xlarge metal' },
  'c8g c8gd m8g m8gd r8g r8gd x8g': { 1: '24xlarge metal-24xl 48xlarge metal-48xl' },
  'c8gb c8gn m8gb m8gn r8gb r8gn': { 1: '16xlarge 24xlarge metal-24xl', 2: '48xlarge metal-48xl' },
  'c8i c8id m8i m8id r8i r8id': { 1: '48xlarge metal-48xl 96xlarge metal-96xl' },
  'c8ib c8in m8ib m8idb m8idn m8in r8ib r8idb r8idn r8in': { 1: '48xlarge metal-48xl', 2: '96xlarge metal-96xl' },
  'dl2q inf1 p3dn vt1': { 1: '24xlarge' },
  'f2 hpc6a': { 1: '48xlarge' },
  'g4dn': { 1: '8xlarge 12xlarge 16xlarge metal' },
  'g5 g6': { 1: '8xlarge 12xlarge 16xlarge 24xlarge 48xlarge' },
  'g6e': { 1: '8xlarge 12xlarge 16xlarge', 2: '24xlarge', 4: '48xlarge' },
  'g7': { 1: '8xlarge 12xlarge 24xlarge', 2: '48xlarge' },
  'g7e': { 1: '8xlarge 12xlarge', 2: '24xlarge', 4: '48xlarge' },
  'gr6': { 1: '8xlarge' },
  'hpc6id': { 2: '32xlarge' },
  'hpc7a': { 2: '12xlarge 24xlarge 48xlarge 96xlarge' },
  'hpc7g': { 1: '4xlarge 8xlarge 16xlarge' },
  'hpc8a': { 2: '96xlarge' },
  'i3en': { 1: '12xlarge 24xlarge metal' },
  'i7i': { 1: '24xlarge 48xlarge metal-48xl' },
  'm5dn m5n r5dn r5n': { 1: '24xlarge metal' },
  'm5zn x2iezn': { 1: '12xlarge metal' },
  'm8azn x8aedz': { 1: '24xlarge metal-24xl' },
  'p4d p4de': { 4: '24xlarge' },
  'p5': { 1: '4xlarge', 32: '48xlarge' },
  'p5e': { 32: '48xlarge' },
  'p5en p6-b300': { 16: '48xlarge' },
  'p6-b200': { 8: '48xlarge' },
  'r7iz': { 1: '32xlarge metal-32xl' },
  'trn1': { 8: '32xlarge' },
  'trn1n': { 16: '32xlarge' },
  'trn2': { 1: '3xlarge', 16: '48xlarge' },
  'u7i-12tb': { 1: '224xlarge' },
  'u7i-6tb u7i-8tb': { 1: '112xlarge' },
  'u7in-16tb u7in-24tb u7in-32tb': { 2: '224xlarge' },
  'x8i': { 1: '48xlarge metal-48xl 64xlarge 96xlarge metal-96xl' },
};

// biome-ignore format: a table
const NVME_DISKS: Counts = {
  'c5ad': { 1: 'large xlarge 2xlarge', 2: '4xlarge 8xlarge 12xlarge 16xlarge 24xlarge' },
  'c5d': { 1: 'large xlarge 2xlarge 4xlarge 9xlarge', 2: '12xlarge 18xlarge', 4: '24xlarge metal' },
  'c6gd c7gd m6gd m7gd r6gd r7gd x2gd': { 1: 'medium large xlarge 2xlarge 4xlarge 8xlarge', 2: '12xlarge 16xlarge metal' },
  'c6id m6id m6idn r6id r6idn': { 1: 'large xlarge 2xlarge 4xlarge 8xlarge', 2: '12xlarge 16xlarge', 4: '24xlarge 32xlarge metal' },
  'c8gd m8gd r8gd': { 1: 'medium large xlarge 2xlarge 4xlarge 8xlarge', 3: '12xlarge 24xlarge metal-24xl', 2: '16xlarge', 6: '48xlarge metal-48xl' },
  'c8id m8id m8idb m8idn r8id r8idb r8idn': { 1: 'large xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge', 2: '24xlarge 32xlarge', 3: '48xlarge metal-48xl', 6: '96xlarge metal-96xl' },
  'c9gd m9gd': { 1: 'medium large xlarge 2xlarge 4xlarge 8xlarge 16xlarge', 3: '12xlarge 24xlarge 48xlarge metal-48xl' },
  'd3': { 3: 'xlarge', 6: '2xlarge', 12: '4xlarge', 24: '8xlarge' },
  'd3en': { 2: 'xlarge', 4: '2xlarge', 8: '4xlarge', 12: '6xlarge', 16: '8xlarge', 24: '12xlarge' },
  'f2': { 1: '6xlarge', 2: '12xlarge', 8: '48xlarge' },
  'g4ad': { 1: 'xlarge 2xlarge 4xlarge 8xlarge', 2: '16xlarge' },
  'g4dn': { 1: 'xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge', 2: 'metal' },
  'g5': { 1: 'xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge 24xlarge', 2: '48xlarge' },
  'g6': { 1: 'xlarge 2xlarge 4xlarge', 2: '8xlarge 16xlarge', 4: '12xlarge 24xlarge', 8: '48xlarge' },
  'g6e': { 1: 'xlarge 2xlarge 4xlarge', 2: '8xlarge 12xlarge 16xlarge 24xlarge', 4: '48xlarge' },
  'g6f': { 1: 'large xlarge 2xlarge 4xlarge' },
  'g7': { 1: '2xlarge 4xlarge 8xlarge 12xlarge 24xlarge', 2: '48xlarge' },
  'g7e': { 1: '2xlarge 4xlarge 8xlarge 12xlarge', 2: '24xlarge', 4: '48xlarge' },
  'gr6': { 1: '4xlarge', 2: '8xlarge' },
  'gr6f': { 1: '4xlarge' },
  'hpc6id trn1n': { 4: '32xlarge' },
  'i3': { 1: 'large xlarge 2xlarge', 2: '4xlarge', 4: '8xlarge', 8: '16xlarge' },
  'i3en': { 1: 'large xlarge 3xlarge', 2: '2xlarge 6xlarge', 4: '12xlarge', 8: '24xlarge metal' },
  'i4g im4gn': { 1: 'large xlarge 2xlarge 4xlarge', 2: '8xlarge', 4: '16xlarge' },
  'i4i': { 1: 'large xlarge 2xlarge 4xlarge', 2: '8xlarge', 3: '12xlarge', 4: '16xlarge', 6: '24xlarge', 8: '32xlarge metal' },
  'i7i i8g': { 1: 'large xlarge 2xlarge 4xlarge', 2: '8xlarge', 3: '12xlarge', 4: '16xlarge', 6: '24xlarge metal-24xl', 12: '48xlarge metal-48xl' },
  'i7ie i8ge': { 1: 'large xlarge 3xlarge', 2: '2xlarge 6xlarge', 4: '12xlarge', 6: '18xlarge', 8: '24xlarge metal-24xl', 16: '48xlarge metal-48xl' },
  'is4gen': { 1: 'medium large xlarge 2xlarge', 2: '4xlarge', 4: '8xlarge' },
  'm5ad r5ad': { 1: 'large xlarge 2xlarge', 2: '4xlarge 8xlarge 12xlarge', 4: '16xlarge 24xlarge' },
  'm5d m5dn r5d r5dn': { 1: 'large xlarge 2xlarge', 2: '4xlarge 8xlarge 12xlarge', 4: '16xlarge 24xlarge metal' },
  'p3dn': { 2: '24xlarge' },
  'p4d p4de': { 8: '24xlarge' },
  'p5': { 1: '4xlarge', 8: '48xlarge' },
  'p5e p5en p6-b200 p6-b300': { 8: '48xlarge' },
  'trn1': { 1: '2xlarge', 4: '32xlarge' },
  'trn2': { 1: '3xlarge', 4: '48xlarge' },
  'x2idn': { 1: '16xlarge', 2: '24xlarge 32xlarge metal' },
  'x2iedn': { 1: 'xlarge 2xlarge 4xlarge 8xlarge 16xlarge', 2: '24xlarge 32xlarge metal' },
  'x8aedz': { 1: 'large xlarge 3xlarge 6xlarge 12xlarge metal-12xl', 2: '24xlarge metal-24xl' },
  'z1d': { 1: 'large xlarge 2xlarge 3xlarge 6xlarge', 2: '12xlarge metal' },
};

export function devicesOf(instanceType: string) {
  const [family, size] = instanceType.split('.');
  const countIn = (table: Counts) => {
    const [, counts = {}] = Object.entries(table).find(([families]) => families.split(' ').includes(family)) ?? [];
    return Number(Object.keys(counts).find((count) => counts[count].split(' ').includes(size)) ?? 0);
  };
  return {
    threadsPerCore: ONE_THREAD_PER_CORE.includes(family) ? 1 : 2,
    efaDevices: countIn(EFA_DEVICES),
    nvmeDisks: countIn(NVME_DISKS),
  };
}
