import { Option } from 'commander';
import { POOL_CANCEL, POOL_DELETE, POOL_VERBS } from '../../../../lib/model/features/pools/verbs';
import type { Verb } from '../../../../lib/model/verbs/verb';
import { changeOrPersist } from '../../fleet/persist';
import type { CommonOptions } from '../../fleet/select/selection';
import type { AddCommand } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { describeFollowing, isWorthFollowing, judgePoolWait } from './following';

interface PoolOptions extends CommonOptions {
  readonly wait?: boolean;
}

const WAITS_UNTIL = new Map<Verb, string>([
  [POOL_DELETE, 'stay until its last user has ended'],
  [POOL_CANCEL, 'stay until its memory is back'],
]);

export const addPoolCommands: AddCommand = (program, cli) => {
  program.command('pool').description('change the pools of running instances');
  for (const verb of POOL_VERBS) {
    addVerbCommand(program, cli, verb, {
      options: [{ option: new Option('--wait', WAITS_UNTIL.get(verb) ?? 'stay until there is room') }],
      run: (request, options: PoolOptions) =>
        changeOrPersist(changeSession(cli, options), {
          verb,
          request,
          isRemoval: verb === POOL_DELETE,
          follow: (issuedAt) => ({
            isUnfinished: (result) => isWorthFollowing(result, options.wait),
            judge: (...news) => judgePoolWait({ action: request.action, name: request.name, issuedAt }, ...news),
            show: (unfinished) => cli.terminal.progress(describeFollowing(request.name, unfinished)),
            longestPauseMs: 10_000,
          }),
        }),
    });
  }
};
