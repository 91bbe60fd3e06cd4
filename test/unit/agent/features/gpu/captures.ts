import * as fs from 'node:fs';
import * as path from 'node:path';

/* Output of real machines. It is not part of the repository, so the tests that read it can be skipped. */

const FOLDER = path.join(__dirname, '../../../../../../shared/data/gpu');
const isPresent = fs.existsSync(FOLDER);

export const H100 = 'linux-x86_64__nvidia-h100-80gb-hbm3__590.48.01.txt';
export const L40S = 'linux-x86_64__nvidia-l40s__595.80.txt';

export function describeWithCaptures(tests: () => void): void {
  if (isPresent) describe('on captures of real machines', tests);
  else describe.skip('on captures of real machines (skipped: ../shared/data/gpu is absent)', tests);
}

export const readCapture = (name: string) => fs.readFileSync(path.join(FOLDER, name), 'utf8');

/** What one command printed. A capture frames each title in lines of hashes. */
export function sectionOf(capture: string, title: string): string {
  const parts = readCapture(capture).split(/^#{80}\n/m);
  return `${parts[parts.findIndex((part) => part.startsWith(`# ${title}`)) + 1].trim()}\n`;
}
