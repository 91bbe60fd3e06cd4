import * as z from 'zod';

export const UPGRADE_CLI = 'upgrade ecs-hpc to the version of cdk-ecs-hpc that the stack uses';

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function parseRecord<T>(schema: z.ZodType<T>, text: string): T | undefined {
  return schema.safeParse(parseJson(text)).data;
}

/** Why a record could not be parsed, and the fix. It follows the parameter's name. */
export function whyUnreadable(kind: string, text: string, knownVersion: number): string {
  const version = parseRecord(z.object({ version: z.number() }), text)?.version ?? knownVersion;
  return version > knownVersion
    ? `is a ${kind} record of version ${version}, and this ecs-hpc reads up to ${knownVersion}; ${UPGRADE_CLI}`
    : `is not a ${kind} record; if it was edited, restore it, and otherwise ${UPGRADE_CLI}`;
}
