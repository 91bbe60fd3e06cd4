import type { CpuStatusPart } from '../../../lib/model/features/cpu';
import { unmetSentences } from '../../../lib/model/features/cpu/status';
import type { CoreStatus } from '../../../lib/model/protocol';
import { except, leaveOut } from '../../core/control/cuts';
import type { LocalModule } from '../../core/modules/local-module';
import { addCpuCommands } from './commands';

type Status = CoreStatus & CpuStatusPart;

const cpuHolders = (which: 'met' | 'unmet') =>
  leaveOut(
    'cpus.holders',
    ({ cpus }: Status) => cpus?.holders.filter(({ unmet }) => which === (unmet ? 'unmet' : 'met')),
    ({ cpus }: Status, gone) => ({
      cpus: cpus && { ...cpus, holders: except(cpus.holders, gone), omittedHolders: cpus.omittedHolders + gone.size },
    }),
  );

const cpuDomains = leaveOut(
  'cpus.domains',
  ({ cpus }: Status) => cpus?.domains,
  ({ cpus }: Status, gone) => ({ cpus: cpus && { ...cpus, domains: except(cpus.domains, gone) } }),
);

const allOfCpus = leaveOut(
  'cpus',
  ({ cpus }: Status) => cpus && [cpus],
  () => ({ cpus: undefined }),
);

export const CPU_LOCAL: LocalModule<CpuStatusPart> = {
  addCommands: (program, { host }) => addCpuCommands(program, host),
  statusLines: ({ cpus }) => ({ notes: cpus && unmetSentences(cpus).map((sentence) => `unmet: ${sentence}`) }),
  proseFields: ['unmet'],
  cuts: [
    { rank: 20, cutter: cpuHolders('met') },
    { rank: 70, cutter: cpuHolders('unmet') },
    { rank: 80, cutter: cpuDomains },
    { rank: 140, cutter: allOfCpus },
  ],
};
