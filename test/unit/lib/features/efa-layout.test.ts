import * as fs from 'node:fs';
import * as path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { efaLayoutOf } from '../../../../lib/features/hardware/efa-layout';
import { lookUpInstanceType } from '../../../../lib/node/instance-types';
import { describeRealCaptures } from '../../../support/soak';

const efaCardsOf = (name) =>
  efaLayoutOf(lookUpInstanceType(name))
    .filter(({ interfaceType }) => interfaceType !== 'interface')
    .map(({ networkCardIndex }) => networkCardIndex);

test.each([
  ['c7gn.16xlarge', 0, 1],
  ['p4d.24xlarge', 0, 4],
  ['p5.48xlarge', 0, 32],
  ['p5en.48xlarge', 0, 16],
  ['p6-b300.48xlarge', 1, 16],
])('%s has EFA from card %i, on %i cards', (name, first, count) =>
  expect(efaCardsOf(name)).toEqual(Array.from({ length: count }, (_, index) => first + index)),
);

/** @param network the type's `NetworkInfo`, as in DescribeInstanceTypes */
function expectLayoutToFit(name: string, network) {
  if (!network.EfaSupported) {
    expect(() => efaCardsOf(name)).toThrow(`${name} has no EFA`);
    return;
  }
  const layout = efaLayoutOf(lookUpInstanceType(name));
  const roomOn = (card) =>
    network.NetworkCards.find((each) => each.NetworkCardIndex === card)?.MaximumNetworkInterfaces;
  expect({
    name,
    cardsWithEfa: new Set(efaCardsOf(name)).size,
    slots: new Set(layout.map((each) => `${each.networkCardIndex}/${each.deviceIndex}`)).size,
    misplaced: layout.filter((each) => !(each.deviceIndex < roomOn(each.networkCardIndex))),
    withAddress: layout.filter(({ interfaceType }) => interfaceType !== 'efa-only'),
  }).toMatchObject({
    name,
    cardsWithEfa: network.EfaInfo.MaximumEfaInterfaces,
    slots: layout.length,
    misplaced: [],
    withAddress: [{ networkCardIndex: network.DefaultNetworkCardIndex, deviceIndex: 0 }],
  });
}

test.each([
  ['m7i.xlarge', 0, 1, 4],
  ['c7gn.16xlarge', 1, 1, 15],
  ['hpc7a.96xlarge', 2, 2, 2],
  ['r6idn.32xlarge', 2, 2, 8],
  ['p4d.24xlarge', 4, 4, 15],
  ['g6e.48xlarge', 4, 4, 10],
  ['trn1.32xlarge', 8, 8, 5],
  ['p5.48xlarge', 32, 32, 2],
  ['p5en.48xlarge', 16, 16, 4],
  ['p6-b200.48xlarge', 8, 8, 4],
  ['p6-b300.48xlarge', 16, 17, 4],
])('%s fits %i EFA devices on %i cards of %i interfaces', (name, devices, cards, MaximumNetworkInterfaces) =>
  expectLayoutToFit(name, {
    EfaSupported: devices > 0,
    EfaInfo: { MaximumEfaInterfaces: devices },
    DefaultNetworkCardIndex: 0,
    NetworkCards: Array.from({ length: cards }, (_, NetworkCardIndex) => ({
      NetworkCardIndex,
      MaximumNetworkInterfaces,
    })),
  }),
);

describeRealCaptures('ec2', (folder) => {
  test('every type agrees with its network cards', () => {
    const json = gunzipSync(fs.readFileSync(path.join(folder, 'instance-types.json.gz'))).toString();
    const all = Object.values(JSON.parse(json)).filter(({ InstanceType }) => lookUpInstanceType(InstanceType));
    expect(all.filter(({ NetworkInfo }) => NetworkInfo.EfaSupported).length).toBeGreaterThan(250);
    for (const { InstanceType, NetworkInfo } of all) expectLayoutToFit(InstanceType, NetworkInfo);
  });
});
