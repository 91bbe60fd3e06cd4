import * as ssm from 'aws-cdk-lib/aws-ssm';
import { CfnOutput } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import type { DocumentNames } from '../model/capacity-record';
import { ALL_VERBS } from '../model/catalog';
import { CORE_VERBS } from '../model/verbs/core';
import type { Verb } from '../model/verbs/verb';
import { type DocumentSettings, documentContent } from './document-content';

export function documentNames(capacity: string, suffix: string, verbs: readonly Verb[] = CORE_VERBS): DocumentNames {
  return Object.fromEntries(verbs.map(({ name }) => [name, `ecs-hpc-${capacity}-${name}-${suffix}`]));
}

/** One SSM document for each verb, so that IAM can tell reading from changing. */
export class Documents extends Construct {
  constructor(scope: Construct, id: string, names: DocumentNames, settings: DocumentSettings) {
    super(scope, id);
    for (const verb of ALL_VERBS.filter(({ name }) => name in names)) {
      const title = verb.name.replace(/(?:^|-)(.)/g, (_, letter) => letter.toUpperCase());
      const document = new ssm.CfnDocument(this, title, {
        name: names[verb.name],
        documentType: 'Command',
        documentFormat: 'JSON',
        targetType: '/AWS::EC2::Instance',
        // The default replaces the document, which fails when it has a name.
        updateMethod: 'NewVersion',
        content: documentContent(verb, settings),
      });
      new CfnOutput(this, `${title}Name`, {
        value: document.ref,
        description: `The SSM document for "${verb.name}" on the capacity ${settings.capacity}`,
      });
    }
  }
}
