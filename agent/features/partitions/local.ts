import type { PartitionsStatusPart } from '../../../lib/model/features/partitions';
import { partitionSentences } from '../../../lib/model/features/partitions/status';
import type { CoreStatus } from '../../../lib/model/protocol';
import { subcommand } from '../../core/control/commands';
import { except, leaveOut } from '../../core/control/cuts';
import type { LocalModule } from '../../core/modules/local-module';

type Status = CoreStatus & PartitionsStatusPart;

const foreignTasks = leaveOut(
  'partition.foreignTasks',
  ({ partition }: Status) => partition?.foreignTasks,
  ({ partition }: Status, gone) => ({
    partition: partition && { ...partition, foreignTasks: except(partition.foreignTasks, gone) },
  }),
);

export const PARTITIONS_LOCAL: LocalModule<PartitionsStatusPart> = {
  addCommands(program) {
    subcommand(program, 'partition').description('lend this node to a partition, or take it back');
  },
  statusLines: ({ partition }) => ({ holdings: partitionSentences(partition) }),
  cuts: [{ rank: 40, cutter: foreignTasks }],
};
