import fc from 'fast-check';
import { formatIdList, idSet, parseIdList, parseIdMask } from '../../../../lib/model/cpu-set';

test('a list is read in any order, with spaces and overlaps, and written as the kernel would', () => {
  expect(formatIdList(parseIdList(' 8 - 11, 0,1 ,10-12,3\n'))).toBe('0-1,3,8-12');
  expect(parseIdList('\n')).toEqual([]);
});

test('any set survives both forms', () => {
  const property = fc.property(fc.array(fc.nat(300)), (ids) => {
    const bits = idSet(ids).reduce((mask, id) => mask | (1n << BigInt(id)), 0n);
    expect(parseIdList(formatIdList(ids))).toEqual(idSet(ids));
    expect(parseIdMask(bits.toString(16).replace(/\B(?=(.{8})+$)/g, ','))).toEqual(idSet(ids));
  });
  fc.assert(property, { seed: 6 });
});

test.each([
  ['15-8', 'runs backwards; write 8-15'],
  ['8-', '"8-", which is neither a number nor a range'],
  ['8..15', 'neither a number nor a range'],
  ['0 1', 'neither a number nor a range'],
  ['-1', 'neither a number nor a range'],
  ['1,,2', 'an empty entry'],
  ['0-99999999999', 'Linux has none above 8191'],
])('the list %s is refused', (text, message) => {
  expect(() => parseIdList(text)).toThrow(message);
});
