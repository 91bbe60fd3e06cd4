import { explainError } from '../../../../bin/ecs-hpc/aws/explain-error';
import { awsError } from '../fixtures';

test.each([
  [awsError('ExpiredTokenException'), 'bad-credentials', 'aws sso login --profile ops'],
  [awsError('CredentialsProviderError', 'The SSO session has expired'), 'bad-credentials', 'have expired'],
  [awsError('CredentialsProviderError'), 'no-credentials', 'check profile "ops"'],
  [awsError('UnrecognizedClientException'), 'bad-credentials', 'get-caller-identity'],
  [awsError('AccessDeniedException'), 'access-denied', 'grantOperate()'],
  [Object.assign(new AggregateError([]), { code: 'ECONNREFUSED' }), 'endpoint-unreachable', 'ECONNREFUSED'],
  [awsError('TimeoutError'), 'endpoint-unreachable', 'eu-west-1'],
  [awsError('Surprise', 'first\n    at second'), 'unexpected', /^ssm:SendCommand failed with Surprise: first$/],
])('SDK error %# is explained', (error, code, words) => {
  const context = {
    action: 'ssm:SendCommand',
    cluster: 'c',
    region: 'eu-west-1',
    profile: 'ops',
    grant: 'grantOperate',
  };
  expect(explainError(error, context)).toMatchObject({ code });
  expect(explainError(error, context).message).toMatch(words);
});
