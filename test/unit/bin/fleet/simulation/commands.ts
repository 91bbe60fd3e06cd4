import { runProgram } from '../../../../../bin/ecs-hpc/program';
import { flagOf } from '../../../../../lib/model/verbs/requests';

/* The program's commands, with their flags as an object. */

const flagsOf = (options: object) =>
  Object.entries(options).map(([name, value]) => (value === true ? flagOf(name) : `${flagOf(name)}=${value}`));

export const reserve = (name, options, terminal) => runProgram(['reserve', name, ...flagsOf(options)], terminal);
export const release = (name, options, terminal) => runProgram(['release', name, ...flagsOf(options)], terminal);
export const status = (options, terminal) => runProgram(['status', ...flagsOf(options)], terminal);
