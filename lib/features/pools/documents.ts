import type { PoolVerb } from '../../model/capacity-record';
import {
  MAX_POOL_TEXT_LENGTH,
  POOL_ACTIONS,
  POOL_COMMANDS,
  POOL_OPTIONS,
  type PoolOption,
} from '../../model/features/pools/verbs';
import type { Parameter, VerbDocument } from '../../node/document-content';

const ENCODED = "Write characters other than letters, digits and _.,:+/=@- as in a URL, such as %27 for '.";

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

function parameterFor(option: PoolOption): Parameter {
  const { value, help } = POOL_OPTIONS[option];
  return {
    kind: value ? 'value' : 'switch',
    description: `${capitalized(help)}.${option === 'source' ? ` ${ENCODED}` : ''}`,
    maxLength: option === 'source' || option === 'image' || option === 'numa' ? MAX_POOL_TEXT_LENGTH : undefined,
  };
}

const COMMAND: Parameter = {
  kind: 'value',
  description: `The image's command, in words parted by spaces. ${ENCODED}`,
  maxLength: MAX_POOL_TEXT_LENGTH,
};

/** @param common the parameters that every ordered change has */
export function poolDocuments(common: Record<string, Parameter>): Record<PoolVerb, VerbDocument> {
  const entries = POOL_ACTIONS.map((action) => {
    const { help, options } = POOL_COMMANDS[action];
    const parameters = {
      Name: { kind: 'name', description: 'The name of the pool, such as weights.' },
      ...Object.fromEntries(options.map((option) => [capitalized(option), parameterFor(option)])),
      ...(options.includes('image') && { Command: COMMAND }),
      ...common,
    };
    return [`pool-${action}`, { description: `${capitalized(help)}.`, parameters }];
  });
  return Object.fromEntries(entries);
}
