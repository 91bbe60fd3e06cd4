import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Annotations, Stack, Token } from 'aws-cdk-lib/core';
import { type Construct, DependencyGroup } from 'constructs';
import { isImageName } from '../../model/features/images/name';
import { InputError, quote } from '../../model/quantities';
import { stableText } from '../../private/fingerprint';

/** Takes the execution role's place. The instances' grant is made from the name, as it is for a job's image. */
class NoExecutionRole extends iam.AccountPrincipal {
  public override addToPrincipalPolicy(): iam.AddToPrincipalPolicyResult {
    return { statementAdded: true, policyDependable: new DependencyGroup() };
  }
}

/** The name of an image, which it gives only to a container. An asset is created in `scope`. */
export function bindImage(scope: Construct, image: ecs.ContainerImage): string {
  if (typeof image?.bind !== 'function') {
    throw new InputError(
      "prefetchImage needs a ContainerImage; write it like ContainerImage.fromRegistry('example/job')",
    );
  }
  if (image instanceof ecs.TagParameterContainerImage) {
    throw new InputError(
      'prefetchImage would give a TagParameterContainerImage a second parameter; pass ContainerImage.fromRegistry(container.imageName)',
    );
  }
  const role = new NoExecutionRole(Stack.of(scope).account);
  const container = { taskDefinition: { obtainExecutionRole: () => role } } as unknown as ecs.ContainerDefinition;
  Annotations.of(scope).acknowledgeWarning('@aws-cdk/aws-ecs:ecrImageRequiresPolicy');
  const { imageName, repositoryCredentials } = image.bind(scope, container);
  const obstacle = whyNotPullable(scope, imageName, repositoryCredentials !== undefined);
  if (obstacle) throw new InputError(`prefetchImage cannot take this image: ${obstacle}`);
  return imageName;
}

/** Nothing if an instance can pull it. */
export function whyNotPullable(scope: Construct, name: string, hasCredentials: boolean): string | undefined {
  if (hasCredentials) return 'it needs registry credentials, which only ECS is given; copy it to ECR';
  if (stableText(scope, name).includes('{{')) {
    return 'its name has a dynamic reference, which user data cannot hold; use a parameter of the stack';
  }
  if (name.startsWith('localhost/')) return 'it is in no registry';
  return Token.isUnresolved(name) || isImageName(name) ? undefined : `${quote(name)} is not an image's name`;
}
