import type { Command } from 'commander';
import {
  decodeText,
  POOL_ACTIONS,
  POOL_COMMANDS,
  POOL_OPTIONS,
  type PoolRequest,
  poolFlag,
  poolRequest,
} from '../../../lib/model/features/pools/verbs';

/** The verbs that the pool documents call. Their free text is percent-encoded, since a document takes few characters. */
export function addPoolCommands(program: Command, send: (request: PoolRequest) => Promise<void>): void {
  const pool = program.command('pool').description('change the pools of this node; `status` shows their progress');
  for (const action of POOL_ACTIONS) {
    const { help, options } = POOL_COMMANDS[action];
    const command = pool.command(action).description(help).argument('<name>', "the pool's name");
    for (const option of options) {
      command.option(poolFlag(option), `${POOL_OPTIONS[option].help}${option === 'source' ? '; percent-encoded' : ''}`);
    }
    if (options.includes('image'))
      command.option('--command <words>', "the image's command; each word percent-encoded");
    command
      .option('--issued-at <time>', 'when the change was decided; the newest for a name wins (default: now)')
      .option('--dry-run', 'check the change, but do not make it')
      .action((name, { source = '', command: words = '', ...typed }) => {
        const decoded = {
          source: decodeText('source', source),
          command: (words as string).split(' ').flatMap((word) => (word ? [decodeText('command', word)] : [])),
        };
        return send(poolRequest(action, name, { ...typed, ...decoded }));
      });
  }
}
