import type { Problem } from '../../../lib/model/protocol';

/** Something that the kernel log or `nvidia-smi` showed. Its code is safe in an attribute's value. */
export interface Finding extends Problem {
  readonly fatal: boolean;
  /** The PCI address of the GPU, where one was named. */
  readonly gpu?: string;
}

const MAX_EXCERPT_LENGTH = 200;
const PCI_ADDRESS = /(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2})/i;

/** One spelling for `00000000:9B:00.0` (nvidia-smi), `0000:9b:00.0` (sysfs) and `0000:9b:00` (an Xid). */
export function pciAddressIn(text: string): string | undefined {
  const [, domain = '0000', device] = PCI_ADDRESS.exec(text) ?? [];
  return device && `${domain.slice(-4)}:${device}`.toLowerCase();
}

/** Foreign text as one short printable line. Xid lines quote process names, which any task can choose. */
export function excerpt(text: string): string {
  const cut = text.trim().slice(0, MAX_EXCERPT_LENGTH);
  // Copied, since a slice would keep the whole of a large output alive.
  return Buffer.from(cut.replace(/[^!-~]+/g, ' ')).toString();
}

/** Keeps the first finding of each code and GPU. Warnings cannot crowd a fault out. */
export class Findings {
  private static readonly MAX_OF_EACH_SEVERITY = 16;
  readonly faults: Finding[] = [];
  readonly warnings: Finding[] = [];

  /** Says whether it was new, and kept. */
  add(finding: Finding): boolean {
    const list = finding.fatal ? this.faults : this.warnings;
    const isKnown = list.some(({ code, gpu }) => code === finding.code && gpu === finding.gpu);
    if (isKnown || list.length >= Findings.MAX_OF_EACH_SEVERITY) return false;
    list.push(finding);
    return true;
  }
}
