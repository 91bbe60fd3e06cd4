import { parseCapacityRecord } from '../../../bin/ecs-hpc/aws/capacity-records';
import { findReply } from '../../../bin/ecs-hpc/features';
import { record, statusReply } from './fixtures';

describe('what others wrote', () => {
  test("a reply is found among other output, with a newer agent's fields kept", () => {
    const reply = { ...statusReply({ gpus: 4 }), extra: true };
    expect(findReply(`noise\n{"a":1}\n${JSON.stringify(reply)}\n\n----------ERROR-------\nexit status 1`)).toEqual(
      reply,
    );
    expect(findReply(JSON.stringify(reply).slice(0, 100))).toBeUndefined();
  });

  test('a record may list more documents than this version knows, but not fewer', () => {
    const withDocuments = (documents) => parseCapacityRecord(JSON.stringify({ ...record(), documents }));
    expect(withDocuments({ ...record().documents, pool: 'p' })?.capacity).toBe('gpu');
    expect(withDocuments({ status: 's' })).toBeUndefined();
  });
});
