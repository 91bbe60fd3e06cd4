import {
  GetParameterCommand,
  GetParametersByPathCommand,
  type Parameter,
  ParameterNotFound,
} from '@aws-sdk/client-ssm';
import { asFailure, Failure } from '../output/failure';
import type { Account } from './account';

export async function listParameters(account: Account, Path: string): Promise<Parameter[]> {
  const pages = await account.pages('ssm:GetParametersByPath', (NextToken) =>
    account.ssm.send(new GetParametersByPathCommand({ Path, NextToken })),
  );
  return pages.flatMap((page) => page.Parameters ?? []);
}

export async function getParameter(account: Account, Name: string): Promise<Parameter | undefined> {
  const reply = await account.call('ssm:GetParameter', () =>
    account.ssm.send(new GetParameterCommand({ Name })).catch((error) => {
      if (error instanceof ParameterNotFound) return undefined;
      throw error;
    }),
  );
  return reply?.Parameter;
}

/** @param unknown makes the failure for a name that `folder` lacks, from the names that it has */
export async function findParameter(
  account: Account,
  folder: string,
  name: string,
  unknown: (known: string[]) => Failure,
): Promise<Parameter> {
  const found = await getParameter(account, `${folder}/${name}`).catch(asFailure);
  if (found && !(found instanceof Failure)) return found;
  // A role that was granted one name is denied a mistyped one, rather than told that it is missing.
  if (found && found.code !== 'access-denied') throw found;

  const known = (await listParameters(account, folder)).map(({ Name = '' }) => Name.slice(folder.length + 1)).sort();
  throw found && known.includes(name) ? found : unknown(known);
}
