import { describeError } from '../../platform/errors';
import type { Host } from '../../platform/host';
import { type Finding, Findings } from './finding';
import { readKernelLog } from './host/kernel-log';
import { Nvidia } from './host/nvidia';
import { KernelLineParser } from './kernel-lines';
import { NO_FABRIC_MANAGER } from './plan';
import { faultsOfSample } from './smi-output';

const SAMPLE_TIMEOUT_MS = 15_000;

export interface CheckResult {
  readonly healthy: boolean;
  /** The GPUs that `nvidia-smi` lists, whatever their health. */
  readonly found: number;
  /** Each is `CODE: MESSAGE`. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

/** Checks, once, `nvidia-smi`, the fabric manager and this boot's kernel log. */
export async function checkGpus(host: Host, expected: number): Promise<CheckResult> {
  const nvidia = new Nvidia(host);
  const sample = await nvidia.sample(SAMPLE_TIMEOUT_MS);
  const findings = new Findings();
  const parser = new KernelLineParser();
  const parse = (text: string) => {
    for (const finding of parser.push(text)) findings.add(finding);
  };
  try {
    readKernelLog(host, parse);
    parse('\n');
  } catch (error) {
    findings.add({ code: 'no-kernel-log', message: `Xids cannot be seen: ${describeError(error)}`, fatal: false });
  }
  // A machine that should have no GPU needs no driver either.
  const faults = expected === 0 && sample.listed === 0 ? [] : faultsOfSample(sample, expected);
  for (const finding of [...faults, ...sample.warnings]) findings.add(finding);
  if (expected > 0 && (await nvidia.lacksFabricManager())) {
    findings.add({ code: 'no-fabric', message: NO_FABRIC_MANAGER, fatal: true });
  }

  const toText = ({ code, message }: Finding) => `${code}: ${message}`;
  return {
    healthy: findings.faults.length === 0,
    found: sample.listed,
    problems: findings.faults.map(toText),
    warnings: findings.warnings.map(toText),
  };
}
