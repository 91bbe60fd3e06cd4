import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { synthesize } from '../sandbox/synthesize';

const outdir = fs.mkdtempSync(path.join(os.tmpdir(), 'validation-'));
afterAll(() => fs.rmSync(outdir, { recursive: true }));

// One process for all of it, since the validator takes seconds to start.
test("CDK's template validation finds the control and nothing else", async () => {
  await synthesize({ app: 'test/e2e/validation.fixture.ts', outdir, env: { CDK_VALIDATION: 'true' } });
  const { pluginReports } = JSON.parse(fs.readFileSync(path.join(outdir, 'validation-report.json'), 'utf8'));
  const faulty = pluginReports
    .flatMap(({ violations }) => violations)
    .flatMap(({ violatingConstructs, description }) =>
      violatingConstructs.map((each) => `${each.constructPath}: ${description}`),
    );
  expect(faulty).toEqual([expect.stringMatching(/^EcsNodes\/Control: .*NoSuchProperty/)]);
}, 180_000);
