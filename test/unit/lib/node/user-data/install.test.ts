import { spawnSync } from 'node:child_process';
import { App, Aws, CfnParameter, Fn, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { NodeSpec } from '../../../../../lib/model/features';
import { InputError } from '../../../../../lib/model/quantities';
import { installAgent, MAX_USER_DATA_BYTES } from '../../../../../lib/node/user-data/install';

/* User data is only read here. test/host/boot runs it. */

const spec: NodeSpec = {
  version: 1,
  region: 'us-east-1',
  cluster: 'jobs',
  capacity: 'gpu',
  logGroup: '/ecs-hpc/jobs#1',
  reservations: [{ name: 'monitoring', memory: 2048, cpu: 512 }],
  placeholder: { image: 'localhost/placeholder:1', liveFamily: 'live', standingFamily: 'standing' },
  startupTimeoutMs: 90_500,
  onStartupFailure: 'replace',
  drainTimeoutMs: 3_600_000,
  enforceReservations: false,
};

function install(userData: ec2.UserData, changes = {}, stack = new Stack(new App())) {
  installAgent(stack, userData, {
    spec: () => spec,
    source: 's3://assets/agent.tar.gz',
    sha256: 'a'.repeat(64),
    ...changes,
  });
  return stack;
}

function multipart(contentType?: string) {
  const userData = new ec2.MultipartUserData();
  userData.addPart(ec2.MultipartBody.fromRawBody({ contentType: 'text/cloud-config', body: 'timezone: UTC' }));
  userData.addUserDataPart(ec2.UserData.forLinux(), contentType, true);
  return userData;
}

function fileIn(script: string, file: string) {
  return new RegExp(`^cat >${file} <<'(\\w+)'\\n([^]*?)\\n\\1$`, 'm').exec(script)[2];
}

const syntaxErrors = (script: string) => spawnSync('bash', ['-n'], { input: script, encoding: 'utf8' }).stderr;

describe('the script', () => {
  const userData = ec2.UserData.forLinux();
  userData.addCommands('echo earlier');
  userData.addOnExitCommands('echo earlier-on-exit');
  const stack = install(userData);
  userData.addCommands('echo later');
  userData.addOnExitCommands('echo later-on-exit');
  const script = stack.resolve(userData.render());

  test('is valid bash, and so are the scripts that it writes', () => {
    expect(syntaxErrors(script)).toBe('');
    for (const file of ['/opt/ecs-hpc/boot.sh', '/opt/ecs-hpc/fetch-agent.sh', '/run/ecs-hpc/give-up.sh']) {
      expect(syntaxErrors(fileIn(script, file))).toBe('');
    }
  });

  test("starts the boot unit before the user's first line, and reloads systemd once", () => {
    expect(script.indexOf('systemctl start --no-block ecs-hpc-boot')).toBeGreaterThan(0);
    expect(script.indexOf('systemctl start --no-block ecs-hpc-boot')).toBeLessThan(script.indexOf('echo earlier\n'));
    expect(script.match(/daemon-reload/g)).toHaveLength(1);
  });

  test('carries the spec as one line, and the timeout in whole seconds', () => {
    expect(fileIn(script, '/etc/ecs-hpc/spec.json')).toBe(JSON.stringify(spec));
    expect(fileIn(script, '/etc/systemd/system/ecs-hpc-deadline.timer')).toContain('OnActiveSec=91s');
    expect(fileIn(script, '/etc/systemd/system/ecs-hpc-boot.service')).toContain('TimeoutStartSec=91s');
  });
});

test('settings stay text', () => {
  const userData = ec2.UserData.forLinux();
  const source = 's3://assets/$(echo a) `echo b` "c" $& \\d';
  install(userData, { source });
  const input = `${fileIn(userData.render(), '/run/ecs-hpc/boot.env')}\nprintf %s "$AGENT_SOURCE"`;
  expect(spawnSync('bash', { input, encoding: 'utf8' }).stdout).toBe(source);
  expect(() => install(ec2.UserData.forLinux(), { source: "s3://a/it's" })).toThrow(/it's.*single quote/);
});

test.each([
  ['a shebang with options', () => ec2.UserData.forLinux({ shebang: '#!/bin/bash -xeu' })],
  ['a shebang through env', () => ec2.UserData.forLinux({ shebang: '#!/usr/bin/env bash' })],
  ['multipart with a default part', () => multipart()],
])('extends %s', (_, make) => {
  const userData = make();
  const stack = install(userData);
  expect(JSON.stringify(stack.resolve(userData.render()))).toContain('ecs-hpc-boot');
  expect(stack.node.validate()).toEqual([]);
});

test.each([
  ['custom user data', () => ec2.UserData.custom('#!/bin/bash'), /custom.*forLinux/],
  ['Windows', () => ec2.UserData.forWindows(), /not a Linux shell script.*forLinux/],
  ['multipart with no default part', () => new ec2.MultipartUserData(), /no default part.*forLinux/],
  ['another interpreter', () => ec2.UserData.forLinux({ shebang: '#!/bin/zsh' }), /zsh.*#!\/bin\/bash/],
  ['a boothook as the default part', () => multipart(ec2.MultipartBody.CLOUD_BOOTHOOK), /boothook.*SHELL_SCRIPT/],
])('refuses %s', (_, make, message) => {
  expect(() => install(make())).toThrow(InputError);
  expect(() => install(make())).toThrow(message);
});

test('refuses to install twice', () => {
  const userData = multipart();
  install(userData);
  expect(() => install(userData)).toThrow(/already installs the agent/);
});

describe('size', () => {
  /** The errors at synth, when the user adds `line` afterwards and our values are tokens, as in a real stack. */
  function errorsWith(line: string, userData = ec2.UserData.forLinux()) {
    const stack = new Stack(new App());
    const token = (name) => new CfnParameter(stack, name).valueAsString;
    const tokens = { ...spec, region: Aws.REGION, cluster: token('Cluster'), logGroup: token('Logs') };
    install(userData, { spec: () => tokens, source: `s3://${token('Bucket')}/${'a'.repeat(64)}.gz` }, stack);
    userData.addCommands(line);
    return stack.node.validate();
  }

  test('users have 8,000 bytes', () => {
    expect(errorsWith('#'.repeat(8000))).toEqual([]);
  });

  test('too much is refused, with both figures and the fix', () => {
    expect(errorsWith('#'.repeat(10_000))).toEqual([expect.stringMatching(/1\d{4} bytes.*16384.*S3 asset/)]);
  });

  test('the limit is exact where nothing is unknown', () => {
    const userData = ec2.UserData.forLinux();
    const stack = install(userData);
    userData.addCommands('#'.repeat(MAX_USER_DATA_BYTES - stack.resolve(userData.render()).length - 1));
    const size = () => stack.resolve(userData.render()).length;
    expect([stack.node.validate(), size()]).toEqual([[], MAX_USER_DATA_BYTES]);

    // The lean form makes some room, which is as exact.
    userData.addCommands('');
    expect(stack.node.validate()).toEqual([]);
    userData.addCommands('#'.repeat(MAX_USER_DATA_BYTES - size() - 1));
    expect([stack.node.validate(), size()]).toEqual([[], MAX_USER_DATA_BYTES]);
    userData.addCommands('');
    expect(stack.node.validate()).toEqual([expect.stringContaining('S3 asset')]);
  });

  test("bytes count, as do a part's base64 and the text inside a function", () => {
    expect(errorsWith('é'.repeat(5000))).toHaveLength(1);
    expect(errorsWith('#'.repeat(3500), multipart())).toEqual([]);
    expect(errorsWith('#'.repeat(6000), multipart())).toHaveLength(1);
    expect(errorsWith(Fn.sub('#'.repeat(10_000)))).toHaveLength(1);
  });
});
