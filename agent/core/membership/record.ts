import * as z from 'zod/mini';

/** How far the node has come in this boot. Unlike the state, it outlasts a full or failing disk. */
export const MembershipRecord = z.object({
  /** When `startupTimeout` began to count. */
  joiningSince: z.number(),
  /** What the record lacks has not happened: it was begun before ECS could start, and no task has shown otherwise. */
  isComplete: z.boolean(),
  /** Set once the ECS agent has been seen registered. */
  containerInstance: z.optional(z.string()),
  joined: z.optional(z.boolean()),
  failure: z.optional(
    z.object({
      cause: z.string(),
      /** The machine is faulty. A node that was only late may still join. */
      isFinal: z.boolean(),
    }),
  ),
});

export type MembershipRecord = Readonly<z.infer<typeof MembershipRecord>>;
