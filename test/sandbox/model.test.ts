import fc from 'fast-check';
import { EcsModel } from '.';
import { parseQuery } from './ecs/query';
import { Faults } from './faults';
import { isAllowed } from './iam';
import { filesWrittenBy } from './node/user-data';

const cluster = 'main';

function setUp(attributes = {}) {
  const clock = { now: 0 };
  const ecs = new EcsModel({ now: () => clock.now });
  ecs.createCluster(cluster);
  ecs.registerTaskDefinition({
    family: 'job',
    containerDefinitions: [{ name: 'main', image: 'job', memoryReservation: 100 }],
  });
  const instance = ecs.registerInstance({ cluster, ec2InstanceId: 'i-1', memory: 1000, cpu: 1024, attributes });
  const start = (memoryReservation) =>
    ecs.startTask({
      cluster,
      containerInstances: [instance],
      taskDefinition: 'job',
      overrides: { containerOverrides: [{ name: 'main', memoryReservation }] },
    }).tasks[0]?.taskArn;
  const step = (kind, arn) => ecs.step({ kind, task: ecs.task(arn) });
  const known = () => ecs.introspect(instance).Tasks.map(({ KnownStatus }) => KnownStatus);
  return { clock, ecs, instance, start, step, known };
}

describe('the ECS model, stepped by hand', () => {
  test('a task that does not fit on the host holds up those behind it', () => {
    const { ecs, start, step, known } = setUp();
    const old = start(600);
    expect(known()).toEqual([]);
    ecs.settle();
    ecs.stopTask({ cluster, task: old });
    for (const task of [old, start(500), start(10)]) step('deliver', task);
    expect(ecs.transitions().map(({ kind }) => kind)).toEqual(['stop']);
    expect(known()).toEqual(['RUNNING', 'PENDING', 'PENDING']);
    ecs.settle();
    expect(known()).toEqual(['STOPPED', 'RUNNING', 'RUNNING']);
  });

  test('in any history, neither the scheduler nor the host goes over the instance', () => {
    const history = fc.array(fc.tuple(fc.constantFrom('start', 'stop', 'step', 'step', 'exit'), fc.nat(600)), {
      minLength: 30,
    });
    const property = fc.property(history, (events) => {
      const { ecs, instance, start } = setUp();
      for (const [event, n] of events) {
        const pick = (list) => list[n % list.length];
        const [task, transition] = [pick(ecs.tasksOn(instance)), pick(ecs.transitions())];
        if (event === 'start') start(n + 6);
        if (event === 'stop' && task) ecs.stopTask({ cluster, task: task.arn });
        if (event === 'exit' && task) ecs.containerExited(task.arn);
        if (event === 'step' && transition) ecs.step(transition);
        const running = ecs.tasksOn(instance).filter(({ lastStatus }) => lastStatus === 'RUNNING');
        expect(running.reduce((sum, { needs }) => sum + needs.memory, 0)).toBeLessThanOrEqual(1000);
        expect(ecs.remaining(instance).memory).toBeGreaterThanOrEqual(0);
      }
      ecs.settle();
      for (const task of ecs.tasksOn(instance)) expect(task.lastStatus).toBe(task.desiredStatus);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test('reads lag by the injected clock', () => {
    const { clock, ecs, start } = setUp();
    ecs.staleReadsMs = 5000;
    clock.now = 1000;
    const task = start(10);
    clock.now = 5999;
    expect(ecs.listTasks({ cluster }).taskArns).toEqual([]);
    clock.now = 6000;
    expect(ecs.listTasks({ cluster }).taskArns).toEqual([task]);
  });

  test('a daemon follows its constraint, is replaced, and outlasts replicas when draining', () => {
    const { ecs, instance, step } = setUp({ size: 'small' });
    const wanted = () => ecs.tasksOn(instance).filter((it) => it.desiredStatus === 'RUNNING');
    const putDaemon = (size) =>
      ecs.putService({
        cluster,
        serviceName: 'daemon',
        taskDefinition: 'job',
        schedulingStrategy: 'DAEMON',
        placementConstraints: [{ type: 'memberOf', expression: `attribute:size == ${size}` }],
      });
    putDaemon('small');
    putDaemon('large');
    expect(wanted()).toEqual([]);
    putDaemon('small');
    ecs.settle();
    const [first] = wanted();
    ecs.containerExited(first.arn);
    ecs.putService({
      cluster,
      serviceName: 'web',
      taskDefinition: 'job',
      deploymentConfiguration: { minimumHealthyPercent: 0 },
    });
    ecs.settle();
    const [second, replica] = wanted();
    expect([second.service, second.arn === first.arn]).toEqual(['daemon', false]);

    ecs.updateContainerInstancesState({ cluster, containerInstances: [instance], status: 'DRAINING' });
    step('deliver', replica.arn);
    expect(wanted()).toEqual([second]);
    step('stop', replica.arn);
    expect(wanted()).toEqual([]);
  });

  test('token buckets allow the documented burst and rate, to all callers together', () => {
    const { clock, ecs } = setUp();
    const faults = new Faults(ecs, () => clock.now);
    const passed = (action) =>
      Array.from({ length: 300 }, (_, n) => faults.draw(`i-${n}`, action)).filter((it) => !it).length;
    expect(passed('ecs:DescribeTasks')).toBe(300);
    faults.tokenBuckets = true;
    expect([passed('ecs:DescribeTasks'), passed('ecs:StartTask')]).toEqual([100, 100]);
    clock.now += 1000;
    expect([passed('ecs:ListTasks'), passed('ecs:StopTask')]).toEqual([20, 40]);
  });
});

describe('the cluster query language', () => {
  const subjects = (subject) =>
    ({ 'attribute:type': ['g6e.xlarge'], ec2InstanceId: ['i-1'], runningTasksCount: ['10'] })[subject] ?? [];

  test.each([
    ['attribute:type == g6e.xlarge', true],
    ['attribute:type=~g6e.*', true],
    ['attribute:type =~ g6e', false],
    ['attribute:other exists', false],
    ['attribute:other !exists and runningTasksCount > 9', true],
    ["ec2InstanceId in ['i-0', 'i-1']", true],
    ['ec2InstanceId not_in [i-0,i-1] || attribute:type != g6e.xlarge', false],
    ['not(ec2InstanceId == i-2) && (attribute:type == x or ec2InstanceId equals i-1)', true],
  ])('%s is %s', (expression, expected) => {
    expect(parseQuery(expression)(subjects)).toBe(expected);
  });

  test.each([
    'type == x',
    'attribute:type',
    'attribute:type in x',
    '(attribute:type exists',
    'attribute:type =~ (a|b)',
  ])('refuses %s', (expression) => {
    expect(() => parseQuery(expression)).toThrow('Invalid expression');
  });
});

describe('IAM evaluation', () => {
  const access = {
    action: 'ecs:StopTask',
    resource: 'arn:task/a',
    context: { 'aws:TagKeys': ['a', 'b'], Team: 'blue' },
  };
  const allow = { Effect: 'Allow', Action: 'ecs:stop*', Resource: 'arn:task/*' };

  test.each([
    [{}, true],
    [{ Action: 'ecs:StartTask' }, false],
    [{ Resource: 'arn:task/${Team}' }, false],
    [{ Condition: { StringEquals: { team: ['red', 'blue'] } } }, true],
    [{ Condition: { StringEquals: { team: 'Blue' } } }, false],
    [{ Condition: { StringEquals: { absent: 'x' } } }, false],
    [{ Condition: { StringEqualsIfExists: { absent: 'x' }, StringNotEquals: { absent: 'x' } } }, true],
    [{ Condition: { Null: { absent: false } } }, false],
    [{ Condition: { 'ForAllValues:StringEquals': { 'aws:TagKeys': ['a'] } } }, false],
    [{ Condition: { 'ForAnyValue:StringLike': { 'aws:TagKeys': ['a*'] } } }, true],
  ])('with %j, allowed is %s', (change, expected) => {
    expect(isAllowed([{ ...allow, ...change }], access)).toBe(expected);
  });

  test('a denial wins, and an unknown operator is not guessed at', () => {
    expect(isAllowed([allow, { Effect: 'Deny', NotAction: 'ssm:*', Resource: '*' }], access)).toBe(false);
    expect(() => isAllowed([{ ...allow, Condition: { IpAddress: { ip: '::1' } } }], access)).toThrow('IpAddress');
  });
});

describe('reading user data', () => {
  const script = [
    "cat >/run/settings <<'END'",
    'echo NOT_A_COMMAND=1 >> /etc/ecs/ecs.config',
    'END',
    'cp /run/settings /etc/ecs-hpc/boot.env',
    'echo ECS_CLUSTER=main >> /etc/ecs/ecs.config',
    `echo 'A={"a":"b"}' >>/etc/ecs/ecs.config`,
    'echo "B={\\"c\\":1}" >> /etc/ecs/ecs.config',
    'cat <<EOF >> /etc/ecs/ecs.config',
    'C=1',
    'EOF',
    'echo x > /etc/ecs-hpc/../passwd',
  ].join('\n');
  const multipart = `--x\nContent-Transfer-Encoding: base64\n\n${Buffer.from(script).toString('base64')}\n--x--`;

  test.each([
    ['a script', script],
    ['a MIME archive', multipart],
  ])('finds only the configuration files in %s', (_, userData) => {
    expect(filesWrittenBy(userData)).toEqual({
      '/etc/ecs-hpc/boot.env': 'echo NOT_A_COMMAND=1 >> /etc/ecs/ecs.config\n',
      '/etc/ecs/ecs.config': 'ECS_CLUSTER=main\nA={"a":"b"}\nB={"c":1}\nC=1\n',
    });
  });
});
