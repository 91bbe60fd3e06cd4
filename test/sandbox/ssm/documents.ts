import { type Account, lastSegment } from '../account';
import { type Api, ApiError, page, type Tags, tagKeys } from '../api';

export interface Document {
  readonly name: string;
  readonly tags: Tags;
  readonly targetType?: string;
  /** The content of each version, oldest first. */
  readonly versions: object[];
}

export interface Script {
  readonly step: string;
  readonly text: string;
  readonly timeoutSeconds: number;
  readonly env: Record<string, string>;
  /** Why the SSM agent will fail the command without running it. */
  readonly refusal?: string;
}

const MAX_DOCUMENT_BYTES = 65_536;

export class Documents {
  private readonly byName = new Map<string, Document>();

  constructor(private readonly account: Account) {}

  /** Rules from the SDK's `CreateDocumentRequest`. */
  put(name: string, content: object, { tags = {}, targetType = undefined } = {}): void {
    if (!/^[\w.-]{3,128}$/.test(name) || /^(aws|amazon|amzn)/i.test(name)) {
      throw new Error(`SSM does not allow the document name ${name}`);
    }
    const text = JSON.stringify(content);
    if (Buffer.byteLength(text) > MAX_DOCUMENT_BYTES) throw new Error(`the document ${name} is larger than 64 KB`);
    const earlier = this.byName.get(name)?.versions ?? [];
    const versions = JSON.stringify(earlier.at(-1)) === text ? earlier : [...earlier, content];
    this.byName.set(name, { name, tags, targetType, versions });
  }

  delete(name: string): void {
    this.byName.delete(name);
  }

  access(reference = '') {
    const name = lastSegment(reference);
    const context = tagKeys(this.byName.get(name)?.tags ?? {}, 'aws:ResourceTag', 'ssm:resourceTag');
    return { resource: this.account.arn('ssm', `document/${name}`), context };
  }

  /** The default stays at version 1, as CloudFormation is reported to leave it (its coverage roadmap, 2539). */
  get(reference = '', version = '$DEFAULT') {
    const document = this.byName.get(lastSegment(reference));
    if (!document) throw new ApiError('InvalidDocument', `Document with name ${reference} does not exist.`);
    const number = { $DEFAULT: 1, $LATEST: document.versions.length }[version] ?? Number(version);
    const content = document.versions[number - 1];
    if (!content) throw new ApiError('InvalidDocumentVersion', `The document has no version ${version}.`);
    return { document, version: String(number), content };
  }

  api(): Api {
    const access = ({ Name }) => [this.access(Name)];
    return {
      ListDocuments: { run: (input) => this.list(input) },
      DescribeDocument: {
        access,
        run: ({ Name, DocumentVersion }) => ({ Document: this.describe(Name, DocumentVersion) }),
      },
      GetDocument: {
        access,
        run: ({ Name, DocumentVersion }) => ({
          ...this.identify(Name, DocumentVersion),
          Status: 'Active',
          Content: JSON.stringify(this.get(Name, DocumentVersion).content, undefined, 2),
        }),
      },
    };
  }

  private identify(name: string, version?: string) {
    const found = this.get(name, version);
    return {
      Name: found.document.name,
      Owner: this.account.id,
      DocumentVersion: found.version,
      DocumentType: 'Command',
      DocumentFormat: 'JSON',
      PlatformTypes: ['Linux'],
      TargetType: found.document.targetType,
      Tags: Object.entries(found.document.tags).map(([Key, Value]) => ({ Key, Value })),
    };
  }

  private describe(name: string, version?: string) {
    const { document, content } = this.get(name, version);
    const { description, schemaVersion, parameters = {} } = content as Record<string, undefined>;
    return {
      ...this.identify(name, version),
      Status: 'Active',
      Description: description,
      SchemaVersion: schemaVersion,
      DefaultVersion: '1',
      LatestVersion: String(document.versions.length),
      Parameters: Object.entries<Record<string, string>>(parameters).map(([Name, parameter]) => ({
        Name,
        Type: parameter.type,
        Description: parameter.description,
        DefaultValue: parameter.default,
      })),
    };
  }

  /** Filters from the SDK's `DocumentKeyValuesFilter`. */
  private list({ Filters = [], DocumentFilterList = [], MaxResults, NextToken }) {
    const filters = [...Filters, ...DocumentFilterList.map(({ key, value }) => ({ Key: key, Values: [value] }))];
    const passes = ({ name, tags }: Document, key: string, value: string) => {
      if (key.startsWith('tag:')) return tags[key.slice('tag:'.length)] === value;
      const outcomes = {
        Name: name.startsWith(value),
        SearchKeyword: name.toLowerCase().includes(value.toLowerCase()),
        Owner: ['Self', 'Private', 'All'].includes(value),
        DocumentType: value === 'Command',
        PlatformTypes: value === 'Linux',
      };
      if (!Object.hasOwn(outcomes, key)) throw new ApiError('InvalidFilterKey', `The filter key ${key} is not valid.`);
      return outcomes[key];
    };
    const found = [...this.byName.values()].filter((document) =>
      filters.every(({ Key, Values }) => Values.some((value) => passes(document, Key, value))),
    );
    const { items, next } = page(found, { size: MaxResults, token: NextToken, max: 50, error: 'ValidationException' });
    return { DocumentIdentifiers: items.map(({ name }) => this.identify(name)), NextToken: next };
  }
}

const REFERENCE = /\{\{\s*ssm:([\w./-]+)\s*\}\}/g;

/** The SSM agent's validators (framework/docparser/paramvalidator). A pattern is not anchored for you. */
function agentObjection(rules, value: string): string | undefined {
  if (rules.allowedPattern && !new RegExp(rules.allowedPattern).test(value)) {
    return `has the value "${value}", which does not match ${rules.allowedPattern}.`;
  }
  if (value.length < rules.minChars || value.length > rules.maxChars) return 'is too short or too long.';
}

/** What SendCommand refuses. That it lets a reference through unchecked is a guess, and the unkind one. */
function checkParameter(name: string, rules, values: string[] | undefined): void {
  const refuse = (why: string) => new ApiError('InvalidParameters', `Parameter "${name}" ${why}`);
  if (!values) throw refuse('requires a value.');
  if (rules.type !== 'StringList' && values.length !== 1) throw refuse('takes one value.');
  for (const value of values.filter((each) => !each.match(REFERENCE))) {
    if (rules.allowedValues && !rules.allowedValues.map(String).includes(value)) {
      throw refuse(`has the value "${value}", which is not one of ${rules.allowedValues.join(', ')}.`);
    }
    if (agentObjection(rules, value)) throw refuse(agentObjection(rules, value));
  }
}

/** On the node, references are resolved and then the values are checked, but not against `allowedValues` (docparser.go). */
function resolveOnNode(name: string, rules, values: string[], lookUp: (parameter: string) => string | undefined) {
  const references = values.flatMap((value) => [...value.matchAll(REFERENCE)].map(([, parameter]) => parameter));
  const missing = references.find((parameter) => lookUp(parameter) === undefined);
  const resolved = values.map((value) => value.replace(REFERENCE, (_, parameter) => lookUp(parameter)));
  const why = missing
    ? `refers to ${missing}, which does not exist.`
    : resolved.map((it) => agentObjection(rules, it)).find(Boolean);
  return { text: resolved.join('\n'), refusal: why && `Parameter "${name}" ${why}` };
}

/** The script that a document runs. Substitution is plain text, with no quoting (SSM agent, parameters.go). */
export function renderScript(
  content,
  given: Record<string, string[]> = {},
  lookUp = (_parameter: string): string | undefined => undefined,
): Script {
  const { parameters = {}, mainSteps } = content;
  if (mainSteps?.length !== 1 || mainSteps[0].action !== 'aws:runShellScript') {
    throw new Error('the sandbox runs only documents that are one aws:runShellScript step');
  }
  for (const name of Object.keys(given)) {
    if (!Object.hasOwn(parameters, name))
      throw new ApiError('InvalidParameters', `The document has no parameter "${name}".`);
  }
  let refusal: string | undefined;
  const [values, env] = [new Map<string, string>(), {}];
  for (const [name, rules] of Object.entries<Record<string, unknown>>(parameters)) {
    const list = given[name] ?? (rules.default === undefined ? undefined : [rules.default].flat().map(String));
    checkParameter(name, rules, list);
    const resolved = resolveOnNode(name, rules, list, lookUp);
    refusal ??= resolved.refusal;
    if (rules.interpolationType === 'ENV_VAR') env[`SSM_${name}`] = resolved.text;
    values.set(name, rules.interpolationType === 'ENV_VAR' ? `$SSM_${name}` : resolved.text);
  }
  const substitute = (text) => String(text).replace(/\{\{\s*(\w+)\s*\}\}/g, (whole, name) => values.get(name) ?? whole);
  const [{ name, inputs }] = mainSteps;
  const timeout = Number(substitute(inputs.timeoutSeconds));
  return {
    step: name,
    text: [inputs.runCommand].flat().map(substitute).join('\n'),
    // A timeout out of range silently becomes an hour (SSM agent, pluginutil.go).
    timeoutSeconds: timeout >= 5 && timeout <= 172_800 ? timeout : 3600,
    env,
    refusal,
  };
}
