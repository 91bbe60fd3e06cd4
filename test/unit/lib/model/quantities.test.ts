import * as fc from 'fast-check';
import { checkName } from '../../../../lib/model/names';
import {
  formatDuration,
  formatMemory,
  parseCpu,
  parseDuration,
  parseMemory,
  parseTime,
} from '../../../../lib/model/quantities';
import { RESERVE } from '../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../lib/model/verbs/requests';

test.each(['25GiB', '25Gi', '25G', '25gb', '25 GiB', ' 25g ', '25600MiB', '25600m', '26214400KiB', '25.0G'])(
  '%j is 25 GiB',
  (text) => {
    expect(parseMemory(text)).toBe(25_600);
  },
);

test.each([
  [parseMemory, '1.5G', 1536],
  [parseMemory, '.5T', 524_288],
  [parseMemory, '0.1G', 103],
  [parseCpu, '2vcpu', 2048],
  [parseCpu, '0.5 vCPUs', 512],
  [parseCpu, '2048', 2048],
  [parseDuration, '6h', 21_600_000],
  [parseDuration, '1h30m', 5_400_000],
  [parseDuration, '1 day 2 Hours', 93_600_000],
  [parseDuration, '90 min', 5_400_000],
  [parseDuration, '250ms', 250],
  [parseTime, '2027-01-31T10:30:00.250+01:00', Date.UTC(2027, 0, 31, 9, 30, 0, 250)],
])('%p reads %j', (parse, text, value) => {
  expect(parse(text)).toBe(value);
});

test.each([
  [parseMemory, '25', /"25" has no unit; write 25GiB or 25MiB/],
  [parseMemory, '1,5G', /"1,5G" is ambiguous/],
  [parseMemory, '0G', /is zero.*release/],
  [parseMemory, '-5G', /"-5G" is negative/],
  [parseMemory, '+5G', /looks like an increase/],
  [parseMemory, '5MiB', /6MiB or more/],
  [parseMemory, '9999999T', /more than any instance/],
  [parseMemory, '1e3G', /not a size/],
  [parseMemory, `${'1'.repeat(100_000)}G`, /^.{1,200}too long/],
  [parseCpu, '2', /"2" is ambiguous; write 2vcpu, or 2048/],
  [parseCpu, '500m', /not an amount of CPU/],
  [parseDuration, '6', /has no unit/],
  [parseDuration, '1 month', /not a duration/],
  [parseDuration, '6h!', /not a duration/],
  [parseDuration, '0s', /is zero/],
  [parseDuration, '400d', /365d or less/],
  [parseTime, '2027-01-31T09:30:00', /with a zone/],
  [parseTime, '2027-02-30T09:30:00Z', /not an ISO 8601 time/],
  [parseTime, '2027-13-01T09:30:00Z', /not an ISO 8601 time/],
])('%p fails on bad input (%#)', (parse, text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test('a size that is shown can be typed back, without its separators', () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 6, max: 2 ** 25 }),
      (mib) => parseMemory(formatMemory(mib).replaceAll(',', '')) === mib,
    ),
    { seed: 203, examples: [[1536], [25_600]] },
  );
});

test('durations show their two largest units', () => {
  expect([250, 3000, 90_000, 3_661_000, 194_400_000].map(formatDuration)).toEqual([
    '250ms',
    '3s',
    '1m 30s',
    '1h 1m',
    '2d 6h',
  ]);
});

test.each(['a;b', '$(id)', "a'b", 'a b', '-a', '..', 'a/b', '', 'a\n', 'é', 'x'.repeat(41)])(
  '%j is no name',
  (name) => {
    expect(() => checkName('name', name)).toThrow(/use (only letters|at most 40)/);
  },
);

test('a reservation needs a size, and at most one lease', () => {
  expect(() => parseRequest(RESERVE, { name: 'cache', memory: '', cpu: '' })).toThrow(/has no size/);
  expect(() => parseRequest(RESERVE, { name: 'cache', memory: '1G', for: '1h', untilIdle: true })).toThrow(
    /two leases/,
  );
});
