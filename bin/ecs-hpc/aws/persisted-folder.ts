import {
  DeleteParametersCommand,
  GetParametersByPathCommand,
  ParameterAlreadyExists,
  PutParameterCommand,
} from '@aws-sdk/client-ssm';
import { type PersistedFolder, storedParameter } from '../../../lib/model/persisted-folder';
import type { Account } from './account';

export function persistedFolder(account: Account, path: string): PersistedFolder {
  return {
    path,
    async list() {
      const pages = await account.pages('ssm:GetParametersByPath', (NextToken) =>
        account.ssm.send(new GetParametersByPathCommand({ Path: path, Recursive: true, NextToken })),
      );
      return pages.flatMap((page) => page.Parameters ?? []).map((parameter) => storedParameter(path, parameter));
    },
    async create(key, Value) {
      // The account's default tier may be one that is charged for.
      const command = new PutParameterCommand({ Name: `${path}/${key}`, Value, Type: 'String', Tier: 'Standard' });
      await account.call('ssm:PutParameter', () =>
        account.ssm.send(command).catch((error) => {
          if (!(error instanceof ParameterAlreadyExists)) throw error;
        }),
      );
    },
    async remove(keys) {
      const command = new DeleteParametersCommand({ Names: keys.map((key) => `${path}/${key}`) });
      await account.call('ssm:DeleteParameters', () => account.ssm.send(command));
    },
  };
}
