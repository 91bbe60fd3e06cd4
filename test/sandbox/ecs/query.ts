import { invalid } from './state';

/* The developer guide's "Create expressions to define container instances" (the cluster query language). */

/** The values that a subject has: none if it does not exist, several for `task:group`. */
export type Subjects = (subject: string) => string[];
export type Query = (subjects: Subjects) => boolean;

const MAX_LENGTH = 2000;
const SUBJECT =
  /^(attribute:[\w./\\-]+|task:group|agentConnected|ec2InstanceId|agentVersion|registeredAt|runningTasksCount)/;
/** An argument runs to a closing parenthesis or a joining word: a term cannot contain parentheses. */
const ARGUMENT = /^(\[[^\]]*\](?=\s|\)|$)|[^()]+?(?=\s*(\)|&&|\|\||$)|\s+(and|or)[\s(]))/;

const unquote = (text: string) => text.trim().replace(/^(['"])(.*)\1$/, '$2');

/** AWS does not say how custom attributes are ordered. Only counts are taken as numbers here. */
function order(subject: string, value: string, argument: string): number {
  if (subject === 'runningTasksCount') return Number(value) - Number(argument);
  return value < argument ? -1 : Number(value > argument);
}

function matches(value: string, pattern: string): boolean {
  // The guide does not say whether a pattern must match the whole value. This is the stricter reading.
  return new RegExp(`^(?:${pattern})$`).test(value);
}

const inList = (value: string, list: string) => list.slice(1, -1).split(',').map(unquote).includes(value);

const OPERATORS = [
  { spelling: /^(==|equals\b)/, negation: /^(!=|not_equals\b)/, test: (value, argument) => value === argument },
  { spelling: /^(=~|matches\b)/, negation: /^(!~|not_matches\b)/, test: matches },
  { spelling: /^in\b/, negation: /^(!in|not_in)\b/, test: inList },
  { spelling: /^(>=|greater_than_equal\b)/, test: (value, argument, subject) => order(subject, value, argument) >= 0 },
  { spelling: /^(<=|less_than_equal\b)/, test: (value, argument, subject) => order(subject, value, argument) <= 0 },
  { spelling: /^(>|greater_than\b)/, test: (value, argument, subject) => order(subject, value, argument) > 0 },
  { spelling: /^(<|less_than\b)/, test: (value, argument, subject) => order(subject, value, argument) < 0 },
];

const not =
  (query: Query): Query =>
  (subjects) =>
    !query(subjects);

/** A constraint is tested against every instance of a fleet. */
const parsed = new Map<string, Query>();

export function parseQuery(expression: string): Query {
  if (!parsed.has(expression)) parsed.set(expression, parse(expression));
  return parsed.get(expression);
}

function parse(expression: string): Query {
  if (expression.length > MAX_LENGTH) throw invalid(`An expression can have at most ${MAX_LENGTH} characters.`);
  let rest = expression.trim();

  function take(pattern?: RegExp): string | undefined {
    const found = pattern?.exec(rest)?.[0];
    if (found !== undefined) rest = rest.slice(found.length).trimStart();
    return found;
  }

  function fail(what: string): never {
    throw invalid(`Invalid expression "${expression}": expected ${what} at "${rest}".`);
  }

  function term(): Query {
    const subject = take(SUBJECT) ?? fail('a subject');
    if (take(/^exists\b/)) return (subjects) => subjects(subject).length > 0;
    if (take(/^(!exists|not_exists)\b/)) return (subjects) => subjects(subject).length === 0;
    for (const { spelling, negation, test } of OPERATORS) {
      const negated = take(negation);
      if (!negated && !take(spelling)) continue;
      if (test === inList && !rest.startsWith('[')) fail('a list');
      const argument = unquote(take(ARGUMENT) ?? fail('an argument'));
      const query: Query = (subjects) => subjects(subject).some((value) => test(value, argument, subject));
      return negated ? not(query) : query;
    }
    return fail('an operator');
  }

  function factor(): Query {
    if (take(/^(!|not\b)/)) return not(factor());
    if (!take(/^\(/)) return term();
    const inner = disjunction();
    return take(/^\)/) ? inner : fail('")"');
  }

  function conjunction(): Query {
    const parts = [factor()];
    while (take(/^(&&|and\b)/)) parts.push(factor());
    return (subjects) => parts.every((part) => part(subjects));
  }

  function disjunction(): Query {
    const parts = [conjunction()];
    while (take(/^(\|\||or\b)/)) parts.push(conjunction());
    return (subjects) => parts.some((part) => part(subjects));
  }

  const query = disjunction();
  return rest === '' ? query : fail('the end');
}
