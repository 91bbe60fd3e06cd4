import { start } from './cli';

test('npm start plays the whole scenario and says that it is not AWS', async () => {
  const { code, stdout, stderr } = await start('npm', ['start', '--silent'], process.env).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const inOrder = [
    'a stand-in for AWS',
    'is RUNNING',
    'ecs-hpc reserve cache --memory 25GiB',
    '25 GiB less',
    'ECS refused it: RESOURCE:MEMORY',
    '15 GiB more',
    'ecs-hpc release cache',
    '10 GiB more',
    'is RUNNING',
    'is still RUNNING',
    'the deploy reached the running',
    '--persist',
    'registered 7,168 MiB less',
    'was not drained',
    'Every step held',
  ];
  expect(stdout).toMatch(new RegExp(inOrder.join('.*'), 's'));
}, 180_000);
