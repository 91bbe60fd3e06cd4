import { ShippedLog } from '../../../../agent/platform/log';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('ships in batches, keeps lines through an outage, and is then silent', async () => {
  const shipped = [];
  let down = true;
  const ship = jest.fn(async (events) => {
    if (down) throw new Error('unreachable');
    shipped.push(...events.map(({ message }) => JSON.parse(message).n));
  });
  const log = new ShippedLog(() => {}, ship);
  for (let n = 0; n < 250; n++) log.info('line', { n });
  await jest.advanceTimersByTimeAsync(10 * 60_000);
  expect(ship.mock.calls.length).toBeLessThan(10);

  down = false;
  await jest.advanceTimersByTimeAsync(5 * 60_000);
  expect(shipped).toEqual([...Array(250).keys()]);
  expect(jest.getTimerCount()).toBe(0);
});

test('a step of the wall clock loses no line, and stamps it by the corrected clock', async () => {
  const ship = jest.fn(async (_events) => {});
  const log = new ShippedLog(() => {}, ship);
  log.warn('Start-up failed');
  jest.setSystemTime(Date.now() + 48 * 3_600_000);
  await log.flush();
  expect(ship).toHaveBeenCalledWith([{ timestamp: Date.now(), message: expect.stringContaining('Start-up') }]);
});
