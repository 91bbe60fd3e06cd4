import { planPersist, readPersisted } from '../../../../lib/model/persisted';
import { reservation } from '../fixtures';
import { ScriptedStack } from '../scripted-stack';

jest.mock('ora', () => () => undefined);

const PATH = '/ecs-hpc/c/persisted/gpu/stack';

test('--wait follows a change that was stored at the same time as an older one', async () => {
  const stack = new ScriptedStack([{}]);
  const parameters = [];
  let issuedAt: string;
  Object.assign(stack.cluster.record, { persistedPath: PATH });
  Object.assign(stack.cluster.api, {
    GetParametersByPath: () => ({
      Parameters: parameters.map(({ key, value }) => ({ Name: `${PATH}/${key}`, Value: value })),
    }),
    PutParameter: ({ Name, Value }) => {
      const { request } = JSON.parse(Value);
      const other = { ...request, memory: 1024, issuedAt: request.issuedAt - 1000 };
      const { parameter } = planPersist(readPersisted([]), other, { standing: [], now: Date.now() });
      parameters.push(parameter, { key: Name.slice(PATH.length + 1), value: Value, writtenAt: Date.now() });
      // Nodes go by the issue time of what the two changes come to.
      issuedAt = new Date(readPersisted(parameters).entries[0].issuedAt).toISOString();
      for (const node of stack.nodes.values()) node.status = { reservations: [reservation({ issuedAt })] };
      return {};
    },
  });
  stack.onApply = () => ({
    outcome: 'waiting',
    message: 'no room yet',
    reservation: reservation({ state: 'waiting', issuedAt }),
  });

  expect(await stack.run('reserve cache --memory 25GiB --persist --wait')).toMatchObject({
    exit: 0,
    instances: [{ outcome: 'done' }],
  });
});
