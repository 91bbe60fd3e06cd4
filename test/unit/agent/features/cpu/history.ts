import fc from 'fast-check';
import { type CoreLayout, layOutCores } from '../../../../../agent/features/cpu/core-layout';
import { type CpuPlan, planCpus, type TaskContainer } from '../../../../../agent/features/cpu/plan';
import {
  cpuCount,
  cpusOf,
  groupCores,
  nodesOf,
  type Topology,
  touches,
} from '../../../../../agent/features/cpu/topology';
import { formatIdList } from '../../../../../lib/model/cpu-set';
import type { CpuSpec } from '../../../../../lib/model/features/cpu/spec';

/** Containers coming and going on one machine. In it a GPU's UUID is its PCI address. */
export class History {
  readonly layout: CoreLayout;
  tenants: TaskContainer[] = [];
  plan: CpuPlan;
  private arrivals = 0;

  constructor(
    topology: Topology,
    spec: CpuSpec,
    private readonly pools: Record<string, number[]> = {},
  ) {
    this.layout = layOutCores(topology, spec);
    this.replan();
  }

  arrive(cpuClass?: string, count = 0, more: Partial<TaskContainer> = {}) {
    const id = `c${this.arrivals++}`;
    this.tenants.push({ id, task: id, cpuClass, count, gpus: [], cpus: '', ...more });
    this.replan();
    return this.look(id);
  }

  leave(id: string): void {
    this.tenants = this.tenants.filter((tenant) => tenant.id !== id);
    this.replan();
  }

  look(id: string) {
    const assignment = this.plan.assignments.find((each) => each.id === id);
    const cores = this.layout.topology.cores.filter(touches(assignment?.held ?? []));
    return {
      id,
      cores,
      cpus: assignment && formatIdList(assignment.cpus),
      mems: assignment?.mems,
      nodes: nodesOf(cores),
      unmet: assignment?.unmet ?? this.plan.refusals.get(id),
    };
  }

  get shared(): string {
    return formatIdList(this.plan.shared);
  }

  replan(): void {
    const locations = { addressOfGpu: (uuid) => uuid, nodesOfPool: (name) => this.pools[name] ?? [] };
    this.plan = planCpus(this.layout, this.tenants, this.plan?.assignments ?? [], locations);
  }
}

const CLASSES = [
  { name: 'plain' },
  { name: 'quiet', hideHyperthreads: true, bindMemory: true },
  { name: 'wide', spread: true },
  { name: 'picky', preferIsolated: true, preferKind: 'efficiency' as const },
];

/** Plays seeded arrivals and exits, and checks after each what must always hold. */
export function checkProperties(topology: Topology): void {
  const total = cpuCount(topology.cores);
  const count = fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: Math.ceil(total * 0.6) }));
  const step = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({
        cpuClass: fc.constantFrom('plain', undefined, ...CLASSES.map(({ name }) => name)),
        count,
      }),
    },
    { weight: 2, arbitrary: fc.record({ leave: fc.nat() }) },
  );
  let placements = 0;
  const property = fc.property(
    fc.constantFrom(0, 1, 2),
    fc.array(step, { minLength: 25, maxLength: 40 }),
    (system, steps) => {
      const history = new History(topology, { classes: CLASSES, system: system ? { count: system } : undefined });
      for (const each of steps) {
        const before = history.plan;
        if ('leave' in each) history.leave(history.tenants[each.leave % history.tenants.length]?.id);
        else history.arrive(each.cpuClass, each.count);
        placements += checkStep(history, before);
      }
    },
  );
  fc.assert(property, { seed: 6, numRuns: 15 });
  expect(placements).toBeGreaterThan(20);
}

/** Returns how many containers the step placed. */
function checkStep(history: History, before: CpuPlan): number {
  const { layout, plan, tenants } = history;
  const system = cpusOf(layout.system.cores);
  const online = cpusOf(layout.topology.cores);
  const everyUse = [...system, ...plan.assignments.flatMap(({ held }) => held), ...(plan.lender ? [] : plan.shared)];
  expect(new Set(everyUse).size).toBe(everyUse.length);
  expect(everyUse.filter((cpu) => !online.includes(cpu))).toEqual([]);
  expect(plan.shared.length).toBeGreaterThan(0);
  expect(plan.shared.filter((cpu) => system.includes(cpu))).toEqual([]);
  const unused = layout.usable.filter((core) => !touches(everyUse)(core));
  expect(unused.filter(({ isolated }) => !isolated)).toEqual([]);

  const kept = before.assignments.filter(({ id }) => tenants.some((tenant) => tenant.id === id));
  expect(plan.assignments.slice(0, kept.length)).toEqual(kept);
  const taken = kept.flatMap(({ held }) => held);
  for (const { id, held, cpus } of plan.assignments.slice(kept.length)) {
    const { count, cpuClass } = tenants.find((tenant) => tenant.id === id);
    const { cores, nodes } = history.look(id);
    expect(held).toEqual(cpusOf(cores));
    expect(cpus).toEqual(cpuClass === 'quiet' ? cores.map((core) => core.cpus[0]) : held);
    expect(held.length).toBeGreaterThanOrEqual(count);
    expect(cores.filter((core) => held.length - core.cpus.length >= count)).toEqual([]);
    const room = layout.usable.filter((core) => !core.isolated && !touches(taken)(core));
    // The last ordinary core may have to stay behind, for those that share.
    const mayLeaveOne = cpuCount(room) < count + 2;
    if (cpuClass === 'plain' && !mayLeaveOne && groupCores(room, 'node').some((node) => cpuCount(node) >= count)) {
      expect(nodes).toHaveLength(1);
    }
    taken.push(...held);
  }

  const free = layout.usable.filter((core) => !touches(taken)(core));
  for (const { count } of tenants.filter(({ id }) => plan.refusals.has(id))) {
    expect(cpuCount(free)).toBeLessThan(count + 2);
  }
  expect(plan.assignments.length + plan.refusals.size).toBe(tenants.filter(({ cpuClass }) => cpuClass).length);
  return plan.assignments.length - kept.length;
}
