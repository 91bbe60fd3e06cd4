import { NODE_PATHS } from '../../model/layout';

export const ATTRIBUTES_SETTING = 'ECS_INSTANCE_ATTRIBUTES';

const END = 'ECS_HPC_SETTINGS';
const START = `cat >>${NODE_PATHS.ecsConfig} <<'${END}'`;

/** Commands that append `lines` to `ecs.config`. The attributes, if any, must be the last of them. */
export function settingsBlock(lines: readonly string[]): string[] {
  return lines.length > 0 ? [START, ...lines, END] : [];
}

/** `json`, which holds the user data as a string, as it would be without the `attributes` prop. */
export function withoutAttributesProp(json: string): string {
  const start = json.indexOf(START);
  const end = json.indexOf(`\\n${END}`, start);
  const attributes = json.lastIndexOf(`\\n${ATTRIBUTES_SETTING}=`, end);
  if (start < 0 || end < 0 || attributes < start) return json;
  return (json.slice(0, attributes) + json.slice(end)).replace(`\\n${START}\\n${END}`, '');
}
