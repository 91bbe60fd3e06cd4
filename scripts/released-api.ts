import * as assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { loadAssemblyFromPath, type Assembly as Spec } from '@jsii/spec';
import { compareAssemblies } from 'jsii-diff';
import { Assembly, TypeSystem } from 'jsii-reflect';
import { peerDependencies } from '../package.json';
import {
  breakingCommandChanges,
  breakingParameterChanges,
  type Commands,
  commandsOf,
  currentContents,
  type Documents,
  parametersOf,
} from './released-documents';
import { breakingFormatChanges, type Formats, formatsIn } from './released-formats';

/*
 * `check` fails if the compiled API, a document, a reply or a stored format would break a program written for
 * the last release, or that release's own CLI or agent. `record` makes the present ones the last release.
 */

/** What the stack, the agent and the CLI of different releases rely on in each other. */
interface Contracts {
  readonly documents: Documents;
  readonly commands: Commands;
  readonly formats: Formats;
}

const ROOT = path.join(__dirname, '..');
const API_RECORD = path.join(ROOT, 'test/compat/released/api.generated.json');
const CONTRACTS_RECORD = path.join(ROOT, 'test/compat/released/contracts.generated.json');
const NOT_API = new Set(['docs', 'readme', 'locationInModule', 'symbolId', 'dependencyClosure', 'fingerprint']);

const load = (folder: string) =>
  loadAssemblyFromPath(folder, false, ['intersection-types', 'class-covariant-overrides']);
const peers = Object.keys(peerDependencies).map((peer) => load(path.join(ROOT, 'node_modules', peer)));

function reflect(spec: Spec): Assembly {
  const system = new TypeSystem();
  for (const peer of peers) system.addAssembly(new Assembly(system, peer), { isRoot: false });
  return system.addAssembly(new Assembly(system, spec));
}

const breakingApiChanges = (released: Spec, current: Spec) => [
  ...compareAssemblies(reflect(released), reflect(current)).messages(),
];

const apiText = JSON.stringify({ assembly: load(ROOT) }, (key, value) => (NOT_API.has(key) ? undefined : value), 1);
const assembly: Spec = JSON.parse(apiText).assembly;
const contents = currentContents();
const contracts: Contracts = {
  documents: parametersOf(contents),
  commands: commandsOf(contents),
  formats: formatsIn(ROOT),
};

// A comparison that finds nothing must be able to: taking a construct away is a break.
const { 'cdk-ecs-hpc.NodeAgent': _, ...fewer } = assembly.types ?? {};
assert.notDeepEqual(breakingApiChanges(assembly, { ...assembly, types: fewer }), []);

const read = (file: string) => JSON.parse(fs.readFileSync(file, 'utf8'));
const released: Contracts = read(CONTRACTS_RECORD);
const breaks = [
  ...breakingApiChanges(read(API_RECORD).assembly, assembly),
  ...breakingParameterChanges(released.documents, contracts.documents),
  ...breakingCommandChanges(released.documents, released.commands, contents),
  ...breakingFormatChanges(released.formats, contracts.formats),
];
if (breaks.length > 0) {
  console.error(['These changes would break the last release, or programs written for it:', ...breaks].join('\n  '));
  process.exitCode = 1;
} else if (process.argv[2] === 'record') {
  fs.writeFileSync(API_RECORD, `${apiText}\n`);
  fs.writeFileSync(CONTRACTS_RECORD, `${JSON.stringify(contracts, undefined, 1)}\n`);
} else {
  console.log('The API, the documents, the replies and the stored formats are compatible with the last release.');
}
