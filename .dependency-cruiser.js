/* Which way imports may run. `npm run lint` checks it, imports of types included. */

const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

/** A feature's own folder, in any of the trees. */
const FEATURE = '^(agent|lib|lib/model)/features/[^/]+/';

module.exports = {
  forbidden: [
    forbid('circle', 'No file leads back to itself.', {}, { circular: true }),
    forbid('model', 'The model imports only itself.', { path: '^lib/model/' }, { pathNot: '^lib/model/' }),
    forbid(
      'lib',
      'The constructs have no run-time dependency but their peers.',
      { path: '^lib/' },
      { pathNot: '^lib/|^node_modules/(aws-cdk-lib|constructs)/', dependencyTypesNot: ['core'] },
    ),
    forbid(
      'agent',
      'Imports run bin → lib → lib/model ← agent.',
      { path: '^agent/' },
      { path: '^(bin|lib|test|node_modules/aws-cdk-lib)/', pathNot: '^lib/model/' },
    ),
    forbid('bin', 'Imports run bin → lib → lib/model ← agent.', { path: '^bin/' }, { path: '^(agent|test)/' }),
    forbid(
      'commands',
      "The CLI's commands use its shared folders, and never the reverse.",
      { path: '^bin/ecs-hpc/(aws|fleet|output)/' },
      { path: '^bin/ecs-hpc/', pathNot: '^bin/ecs-hpc/(aws|fleet|output)/' },
    ),
    forbid(
      'platform',
      'Imports run features → core → platform.',
      { path: '^agent/platform/' },
      { path: '^(agent|lib/model/features)/', pathNot: '^agent/platform/' },
    ),
    forbid(
      'core',
      'The core names no feature, and is handed its modules.',
      { path: '^agent/core/' },
      { path: '^(agent|lib/model/features)/', pathNot: '^agent/(core|platform)/' },
    ),
    forbid(
      'features',
      'A feature reaches another only through the core.',
      { path: '^agent/features/([^/]+)/' },
      { path: '^agent/', pathNot: '^agent/(core|platform|features/$1)/' },
    ),
    forbid(
      'lists',
      'In the shared code, only the lists of features name one.',
      {
        path: '^(agent/[^/]+$|lib/(model|node|private)/|bin/ecs-hpc/([^/]+$|(aws|fleet|output)/))',
        pathNot: [
          FEATURE,
          '^agent/modules\\.ts$',
          '^lib/model/features/index\\.ts$',
          '^lib/node/(features|node-agent-options|node-agent)\\.ts$',
          '^bin/ecs-hpc/features\\.ts$',
        ],
      },
      { path: FEATURE },
    ),
  ],
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
};
