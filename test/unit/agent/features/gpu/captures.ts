import * as fs from 'node:fs';
import * as path from 'node:path';

/* Readers of real machines' output, for a soak. */

export const H100 = 'linux-x86_64__nvidia-h100-80gb-hbm3__590.48.01.txt';
export const L40S = 'linux-x86_64__nvidia-l40s__595.80.txt';

export const readCapture = (folder: string, name: string) => fs.readFileSync(path.join(folder, name), 'utf8');

/** What one command printed. A capture frames each title in lines of hashes. */
export function sectionOf(capture: string, title: string): string {
  const parts = capture.split(/^#{80}\n/m);
  return `${parts[parts.findIndex((part) => part.startsWith(`# ${title}`)) + 1].trim()}\n`;
}
