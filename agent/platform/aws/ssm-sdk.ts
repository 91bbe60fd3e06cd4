// A dynamic import of the package itself would put every one of its commands in the bundle.
export {
  DeleteParametersCommand,
  GetParametersByPathCommand,
  PutParameterCommand,
  SSMClient,
} from '@aws-sdk/client-ssm';
