import { eventually } from '../support/eventually';
import { Deployment } from './bed';

const deployment = new Deployment();

test("a deploy changes a running node's attributes, and the agent's optional ones make way and come back", async () => {
  const { sandbox } = deployment;
  await sandbox.deploy(deployment.synthesize({ attributes: { team: 'ml', tier: 'gold' } }));
  const node = await deployment.launch();
  const job = await deployment.startJob(node);

  async function deploy(attributes, optional: string[]) {
    await sandbox.deploy(deployment.synthesize({ attributes }));
    await sandbox.stateManager.idle();
    const entries = Object.entries(node.attributes());
    expect(Object.fromEntries(entries.filter(([name]) => !name.startsWith('hpc.')))).toEqual(attributes);
    expect(['hpc.leaving', 'hpc.stack'].filter((name) => name in node.attributes())).toEqual(optional);
  }

  await deploy({ team: 'research', a: '1', b: '2', c: '3' }, []);
  await deploy({ team: 'ml', tier: 'gold' }, ['hpc.leaving', 'hpc.stack']);
  await eventually(() => expect(node.attributes()['hpc.stack']).toMatch(/^current:/));
  expect(await deployment.statusOfTask(job)).toBe('RUNNING');
});
