import * as fs from 'node:fs';
import * as path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { efaLayoutOf } from '../../../../lib/features/hardware/efa-layout';
import { lookUpInstanceType } from '../../../../lib/node/instance-types';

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

const DATA = path.join(__dirname, '../../../../../shared/data/ec2/instance-types.json.gz');
(fs.existsSync(DATA) ? test : test.skip)('every type agrees with its network cards (needs ../shared/data)', () => {
  const all = Object.values(JSON.parse(gunzipSync(fs.readFileSync(DATA)).toString())).filter(({ InstanceType }) =>
    lookUpInstanceType(InstanceType),
  );
  expect(all.filter(({ NetworkInfo }) => NetworkInfo.EfaSupported).length).toBeGreaterThan(250);

  for (const { InstanceType: name, NetworkInfo: network } of all) {
    if (!network.EfaSupported) {
      expect(() => efaCardsOf(name)).toThrow(`${name} has no EFA`);
      continue;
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
});
