import { eventually } from '../support/eventually';
import { Deployment, expectRemaining } from './bed';

/* Each test makes one thing untrue of the sandbox, and expects the check that is meant to notice. */

const IMAGE = '/aws/service/ecs/optimized-ami/amazon-linux-2023/gpu/recommended/image_id';
const PROBE = 'doctor --capacity gpu --probe';
const IMPATIENT_PROBE = `${PROBE} --timeout 1s`;

const bed = new Deployment();
let node;
let free: number;

beforeAll(async () => {
  node = await bed.launch();
  free = node.remaining().memory;
  bed.sandbox.ecs.instance(node.containerInstanceArn).builtInAttributes['ecs.ami-id'] = 'ami-1';
}, 120_000);
beforeEach(() => bed.sandbox.parameters.put(IMAGE, 'ami-1'));
afterEach(async () => {
  jest.restoreAllMocks();
  await expectRemaining(node, free);
});

/** The exit status, and whatever is not in order as `check verdict`. */
async function doctor(args = 'doctor --capacity gpu', role?: string) {
  const { exit, checks } = await bed.json(args, role);
  const amiss = checks.filter(({ verdict }) => verdict !== 'ok');
  return {
    exit,
    checks,
    amiss: amiss.map(({ check, verdict }) => `${check} ${verdict}`),
    said: amiss.map(({ message }) => message).join('\n'),
  };
}

/** Makes ECS describe the node otherwise than it is. */
function distort(change: (described) => void): void {
  const { ecs } = bed.sandbox;
  const describe = ecs.describeContainerInstances.bind(ecs);
  jest.spyOn(ecs, 'describeContainerInstances').mockImplementation((request) => {
    const reply = describe(request);
    reply.containerInstances.forEach(change);
    return reply;
  });
}

const named = (list, wanted) => list.find(({ name }) => name === wanted);

describe('by default', () => {
  test('a healthy capacity passes every check, and nothing is changed', async () => {
    const { exit, checks, amiss } = await bed.changesNothing(() => doctor());
    expect({ exit, amiss }).toEqual({ exit: 0, amiss: [] });
    expect(checks.map(({ check }) => check).join(' ')).toBe(
      'permissions ssm-reach node-health accounting agent-versions image-release attribute-room membership scaling ' +
        'convergence association',
    );
  });

  test('a reader is told which rights it lacks', async () => {
    const { exit, amiss, said } = await doctor(undefined, 'Reader');
    expect({ exit, amiss }).toEqual({
      exit: 0,
      amiss: ['permissions warning', 'image-release unknown', 'scaling unknown'],
    });
    expect(said).toMatch(/grantOperate.*ssm:GetParameter on \/aws\/service.*ecs:DescribeCapacityProviders/s);
  });

  test('an instance that Systems Manager cannot reach is named', async () => {
    node.ssmConnected = false;
    const { exit, checks } = await doctor().finally(() => (node.ssmConnected = true));
    expect(exit).toBe(1);
    expect(checks).toContainEqual(
      expect.objectContaining({ check: 'ssm-reach', verdict: 'failed', instanceIds: [node.id] }),
    );
  });

  test('an old agent, an old image and a scaling target under 100 are warned of', async () => {
    const { parameters, ecs, cluster } = bed.sandbox;
    const name = `/ecs-hpc/${cluster}/capacities/gpu`;
    const record = parameters.valueOf(name);
    const aimAt = (targetCapacity) => {
      for (const { managedScaling } of ecs.providerSettings.values()) managedScaling.targetCapacity = targetCapacity;
    };
    parameters.put(name, JSON.stringify({ ...JSON.parse(record), agentBuild: 'newer' }));
    // The association names the build too, and is believed before the record.
    const [{ request }] = bed.sandbox.stateManager.associations;
    const { Revision } = request.Parameters;
    request.Parameters.Revision = [`${JSON.parse(record).revision}:newer`];
    parameters.put(IMAGE, 'ami-2');
    aimAt(80);
    const { exit, amiss, said } = await doctor();
    parameters.put(name, record);
    request.Parameters.Revision = Revision;
    aimAt(100);
    expect({ exit, amiss }).toEqual({
      exit: 0,
      amiss: [
        'agent-versions warning',
        'image-release warning',
        'scaling warning',
        'convergence warning',
        'association warning',
      ],
    });
    expect(said).toMatch(/ecs-hpc apply.*ami-1 is not the current.*aims at 80%/s);
  });

  test("attributes that crowd the agent's out, and an ignored ECS_RESERVED_MEMORY, fail", async () => {
    distort((described) => {
      const theirs = Array.from({ length: 7 }, (_, index) => ({ name: `theirs-${index}` }));
      described.attributes = [
        ...described.attributes.filter(({ name }) => !name.startsWith('hpc.reserved')),
        ...theirs,
      ];
      for (const list of [described.registeredResources, described.remainingResources])
        named(list, 'MEMORY').integerValue += 2048;
    });
    expect(await doctor()).toMatchObject({ exit: 1, amiss: ['accounting failed', 'attribute-room failed'] });
  });
});

describe('--probe', () => {
  const probes = ({ checks }) => checks.filter(({ check }) => check.startsWith('probe'));

  test("confirms the assumptions through lagging reads, with an operator's rights, and leaves nothing", async () => {
    bed.sandbox.faults.staleReadsMs = 1000;
    const run = await doctor(PROBE, 'Operator');
    expect(probes(run).map(({ verdict }) => verdict)).toEqual(Array(5).fill('ok'));
    expect(run.exit).toBe(0);
    expect((await bed.json('status --capacity gpu')).instances[0].node.reservations).toMatchObject([
      { name: 'monitoring' },
    ]);
  });

  test.each([
    ['memoryReservation', 'probe-memory failed'],
    ['cpu', 'probe-cpu failed'],
  ])('notices an ECS whose scheduler ignores an override of %s', async (override, finding) => {
    const { ecs } = bed.sandbox;
    const start = ecs.startTask.bind(ecs);
    jest.spyOn(ecs, 'startTask').mockImplementation((request) => {
      const reply = start(request);
      Object.assign(ecs.task(reply.tasks[0].taskArn).needs, override === 'cpu' ? { cpu: 0 } : { memory: 6 });
      return reply;
    });
    expect(await doctor(IMPATIENT_PROBE)).toMatchObject({ exit: 1, amiss: [finding] });
  });

  test('notices an ECS that does not give the room back', async () => {
    let least = free;
    distort(({ remainingResources }) => {
      const memory = named(remainingResources, 'MEMORY');
      memory.integerValue = least = Math.min(least, memory.integerValue);
    });
    expect(await doctor(IMPATIENT_PROBE)).toMatchObject({ exit: 1, amiss: ['probe-release failed'] });
  });

  test('notices attributes that never show', async () => {
    distort(({ attributes }) => (named(attributes, 'hpc.reserved-memory').value = '2048'));
    expect(await doctor(IMPATIENT_PROBE)).toMatchObject({ exit: 1, amiss: ['probe-attributes failed'] });
  });

  test('notices placeholders that ECS will not place', async () => {
    jest.spyOn(bed.sandbox.ecs, 'startTask').mockReturnValue({ tasks: [], failures: [{ reason: 'RESOURCE:MEMORY' }] });
    expect(await doctor(IMPATIENT_PROBE)).toMatchObject({ exit: 1, amiss: ['probe-placeholder failed'] });
  });

  test('does not blame ECS for a task that starts meanwhile, and leaves a busy node alone', async () => {
    const calls = bed.sandbox.calls.length;
    bed.sandbox.faults.taskDelayMs = { start: Infinity };
    const probing = doctor(IMPATIENT_PROBE);
    await eventually(() => expect(bed.callsSince(calls, /StartTask/)).not.toEqual([]));
    const { cluster, ecs, faults } = bed.sandbox;
    faults.taskDelayMs = {};
    const [job] = ecs.startTask({
      cluster,
      taskDefinition: 'job',
      containerInstances: [node.containerInstanceArn],
    }).tasks;
    expect(await probing).toMatchObject({ exit: 0, amiss: ['probe-memory unknown', 'probe-release unknown'] });

    const refused = await bed.changesNothing(() => doctor(PROBE));
    expect(refused).toMatchObject({ exit: 1, said: expect.stringContaining('nothing was probed') });
    node.endTask(job.taskArn);
  });

  test.each([['doctor --probe'], [`${PROBE} --dry-run`], ['doctor --timeout 1s']])(
    '`%s` is bad usage',
    async (args) => {
      expect((await bed.json(args)).exit).toBe(2);
    },
  );
});
