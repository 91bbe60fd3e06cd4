import { Router } from '../control/router';
import type { Handler } from '../control/submission';
import type { Module } from '../modules/module';
import type { NodeReconciler } from '../node/reconciler';
import { PersistedChanges } from './reconciler';
import { persistingHandlers } from './submit';

/** Makes persisted changes a part of the node, and returns the verbs' handlers with `persist` added. */
export function startPersisted(
  node: NodeReconciler,
  modules: readonly Module[],
  handlers: readonly Handler[],
  wake: () => void,
): Handler[] {
  const { persisted } = node.context;
  const changes = persisted && new PersistedChanges(node, persisted, modules, new Router(handlers), wake);
  if (changes) node.add(changes);
  return persistingHandlers(node.context, handlers, changes);
}
