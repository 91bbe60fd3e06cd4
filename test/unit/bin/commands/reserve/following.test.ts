import { judgeWait } from '../../../../../bin/ecs-hpc/commands/reserve/following';
import { Failure } from '../../../../../bin/ecs-hpc/output/failure';
import { figures, id, NOW, reservation, statusReply, target } from '../../fixtures';

describe('--wait', () => {
  const earlier = { instanceId: id(1), capacity: 'gpu', outcome: 'waiting', message: 'no room', commandId: 'c' };
  const judge = (answer, silentMs = 0) =>
    judgeWait({ name: 'cache', issuedAt: NOW }, earlier, { instance: target(1), ...answer }, silentMs);
  const seeing = (...reservations) => judge({ reply: statusReply({ reservations }) });

  test('goes on until all of it is held', () => {
    expect(seeing(reservation({ state: 'waiting', held: figures(1024) }))).toMatchObject({
      outcome: 'waiting',
      message: '"cache" holds 1 GiB of 25 GiB',
    });
    expect(seeing(reservation({ state: 'starting' })).outcome).toBe('waiting');
    expect(seeing(reservation())).toMatchObject({ outcome: 'done', commandId: 'c' });
  });

  test('fails when the reservation has ended', () => {
    expect(seeing().code).toBe('reservation-ended');
    expect(seeing(reservation({ state: 'releasing' })).code).toBe('reservation-ended');
  });

  test("does not take someone else's reservation of the name for its own", () => {
    const theirs = reservation({ issuedAt: new Date(NOW + 1).toISOString() });
    expect(seeing(theirs)).toMatchObject({ outcome: 'failed', code: 'reservation-replaced' });
  });

  test('sits out a reboot, but not a lasting silence or a terminated instance', () => {
    const offline = { failure: new Failure('ssm-offline', 'offline') };
    expect(judge(offline, 120_000)).toBe(earlier);
    expect(judge(offline, 3_600_000).code).toBe('ssm-offline');
    expect(judge({ failure: new Failure('unknown-to-ssm', 'gone') }).outcome).toBe('failed');
  });
});
