import { claimName } from '../../../lib/model/claims';
import { STATUS } from '../../../lib/model/verbs/core';
import { unrecordedPlaceholders } from '../claims/slices';
import { reservationHandlers } from '../claims/submit';
import { Router } from '../control/router';
import { answered, commitChange, handle } from '../control/submission';
import type { NodeReconciler } from '../node/reconciler';
import { startPersisted } from '../persisted/start';
import { retireHandler } from '../retirement/submit';
import type { Module, RunningModule } from './module';
import { ModuleState, ownedBy } from './module-state';
import type { ModulePorts, OtherModulesPort, Platform } from './ports';

/** Makes each module a part of the node, and returns the router for their verbs and the core's. */
export function startModules(
  node: NodeReconciler,
  modules: readonly Module[],
  platform: Platform,
  wake: () => void,
): Router {
  const running = new Map<string, RunningModule>();
  const otherModules: OtherModulesPort = {
    numaNodesOf: ({ owner, name }) => running.get(owner)?.numaNodesOf?.(name) ?? [],
    workerCgroups: () => [...running.values()].flatMap(({ workerCgroups }) => workerCgroups ?? []),
  };
  for (const module of modules) {
    const started = module.start?.({ ...portsFor(module.name, node), otherModules, wake }, platform) ?? {};
    running.set(module.name, started);
    if (started.part) node.add(started.part);
  }
  node.standing.reallot();
  const changeHandlers = [
    ...reservationHandlers(node),
    ...[...running.values()].flatMap(({ handlers = [] }) => handlers),
  ];
  return new Router([
    handle(STATUS, () => {
      const status = node.status();
      return answered({ outcome: 'done', message: `the node is ${status.state}`, status });
    }),
    retireHandler(node),
    ...startPersisted(node, modules, changeHandlers, wake),
  ]);
}

function portsFor(owner: string, node: NodeReconciler): Omit<ModulePorts, 'otherModules' | 'wake'> {
  const { spec, launched, store, log, now, wallClock, random } = node.context;
  return {
    spec,
    launched,
    log,
    now,
    wallClock,
    random,
    state: {
      read: () => new ModuleState(owner, store.state),
      commit(next, request) {
        commitChange(node.context, ModuleState.whole(next), request);
        node.live.claimChanged();
      },
      remember: (next) => store.remember(ModuleState.whole(next)),
    },
    claims: {
      get reservable() {
        return node.reservable;
      },
      standingHeld: (name) => node.standing.heldOf(claimName({ owner, name })),
      standingSize: (name) => node.standing.sizeOf(claimName({ owner, name })),
      keepStanding: (name, memory) => node.standing.keep(claimName({ owner, name }), memory),
      statuses: () => ownedBy(owner, node.live.statuses()),
      isSettled: (name) => node.live.isSettled(claimName({ owner, name })),
      isFullyCounted: (observation) => unrecordedPlaceholders(store.state, observation, spec.placeholder).length === 0,
    },
    attributes: node.attributes,
    tasks: () => node.tasks,
    reportFault: (fault) => node.membership.reportFault(fault),
  };
}
