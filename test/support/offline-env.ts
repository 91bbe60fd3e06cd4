/** The discard port: a client that was given no sandbox is refused at once. */
const NOWHERE = 'http://127.0.0.1:9';

const LEADS_OFF_THE_MACHINE = /^(AWS_|CDK_DEFAULT_|ECS_HPC_)|^(https?|all)_proxy$/i;

/** Node parses these certificates at every start, which can triple its cost. Nothing on loopback needs them. */
const SLOWS_EVERY_START = 'NODE_EXTRA_CA_CERTS';

/** `base`, changed so that no AWS SDK, CLI or agent started with it can find real credentials or a real endpoint. */
export function offlineEnv(base: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(
      Object.entries(base).filter(([name]) => !LEADS_OFF_THE_MACHINE.test(name) && name !== SLOWS_EVERY_START),
    ),
    AWS_ENDPOINT_URL: NOWHERE,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: NOWHERE,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'offline',
    AWS_SECRET_ACCESS_KEY: 'offline',
    AWS_REGION: 'us-east-1',
    AWS_DEFAULT_REGION: 'us-east-1',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_PAGER: '',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
    JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION: 'true',
  };
}
