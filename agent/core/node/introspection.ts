import * as z from 'zod/mini';
import { localRequest } from '../../platform/http';
import type { EcsAgentReport, LocalTask } from './ports';

const Metadata = z.object({ ContainerInstanceArn: z.nullish(z.string()) });

const Task = z.object({
  Arn: z.string(),
  Family: z.string(),
  DesiredStatus: z.optional(z.string()),
  KnownStatus: z.string(),
  Containers: z.nullish(z.array(z.object({ DockerId: z.optional(z.string()) }))),
});

// Go writes an empty list as null.
const Tasks = z.object({ Tasks: z.nullable(z.array(z.any())) });

function phaseOf(task: z.infer<typeof Task>): LocalTask['phase'] {
  if (task.KnownStatus === 'STOPPED') return 'stopped';
  if (task.DesiredStatus === 'STOPPED') return 'stopping';
  return task.KnownStatus === 'RUNNING' ? 'running' : 'pending';
}

/**
 * Reads the bodies of `/v1/metadata` and `/v1/tasks`.
 * Stopped tasks stay listed for hours and can be thousands, so only those in `followed` are read.
 */
export function parseIntrospection(metadata: unknown, tasks: unknown, followed: ReadonlySet<string>): EcsAgentReport {
  const containerInstance = Metadata.parse(metadata).ContainerInstanceArn;
  if (!containerInstance) throw new Error('the ECS agent has not registered');
  const relevant = (Tasks.parse(tasks).Tasks ?? []).filter(
    (task) => task?.KnownStatus !== 'STOPPED' || followed.has(task.Arn),
  );
  return {
    containerInstance,
    tasks: relevant
      .map((task) => Task.parse(task))
      .map((task) => ({
        arn: task.Arn,
        family: task.Family,
        phase: phaseOf(task),
        containerIds: (task.Containers ?? []).flatMap(({ DockerId }) => DockerId || []),
      })),
  };
}

/** Asks the ECS agent on this machine. Unlike ECS's List and Describe, it is current and costs no quota. */
export async function introspect(baseUrl: string | undefined, followed: ReadonlySet<string>): Promise<EcsAgentReport> {
  if (!baseUrl) throw new Error('ECS_HPC_INTROSPECTION_URL is not set');
  const get = async (path: string) => JSON.parse((await localRequest(new URL(path, baseUrl))) ?? 'null');
  const [metadata, tasks] = await Promise.all([get('/v1/metadata'), get('/v1/tasks')]);
  return parseIntrospection(metadata, tasks, followed);
}
