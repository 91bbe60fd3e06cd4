/** A call of one of CloudFormation's intrinsic functions, as it appears in a resolved value. */
export type Intrinsic =
  | { readonly kind: 'ref'; readonly name: string }
  | { readonly kind: 'getAtt'; readonly logicalId: string; readonly attribute: string }
  | { readonly kind: 'join'; readonly separator: string; readonly parts: readonly unknown[] }
  | { readonly kind: 'sub'; readonly template: string }
  | { readonly kind: 'base64' | 'importValue'; readonly argument: unknown }
  /** Any other function, or a join of a list that is itself known only at deployment. */
  | { readonly kind: 'other' };

/** Nothing for a value that is plain data. */
export function readIntrinsic(value: unknown): Intrinsic | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const [name = '', argument] = Object.entries(value)[0] ?? [];
  const [first, second]: unknown[] = Array.isArray(argument) ? argument : [argument];
  if (name === 'Fn::Base64') return { kind: 'base64', argument };
  if (name === 'Fn::ImportValue') return { kind: 'importValue', argument };
  if (typeof first === 'string') {
    if (name === 'Ref') return { kind: 'ref', name: first };
    if (name === 'Fn::GetAtt') return { kind: 'getAtt', logicalId: first, attribute: String(second) };
    if (name === 'Fn::Sub') return { kind: 'sub', template: first };
    if (name === 'Fn::Join' && Array.isArray(second)) return { kind: 'join', separator: first, parts: second };
  }
  return name.startsWith('Fn::') ? { kind: 'other' } : undefined;
}
