import type { LocalStack } from '../../template.ts';
import { arnOf } from '../account.ts';
import { type AwsCall, AwsError } from '../gateway.ts';
import { accessesOf } from './accesses.ts';
import { type Access, Policy, type Statement } from './policy.ts';

interface PolicyProperties {
  PolicyDocument: { Statement: Statement | Statement[] };
  Roles?: string[];
}

interface RoleProperties {
  Policies?: PolicyProperties[];
  ManagedPolicyArns?: string[];
}

/**
 * A stand-in for IAM: it holds each role of the template to the policies that the template gives it.
 * It knows nothing of policies from outside the template, such as AWS's managed ones.
 */
export class IamStandIn {
  /** Each distinct refusal, so that a test fails even if the caller swallowed the error. */
  readonly denials = new Set<string>();
  /** By the ARN of a role, or of a managed policy for a caller that holds only that. */
  #policies = new Map<string, Policy>();

  load(stack: LocalStack): void {
    const managed = stack.resources<PolicyProperties>('AWS::IAM::ManagedPolicy');
    const attached = [...managed, ...stack.resources<PolicyProperties>('AWS::IAM::Policy')];
    const compile = (policies: PolicyProperties[]): Policy =>
      new Policy(policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement));

    this.#policies = new Map(managed.map(({ name, properties }) => [policyArn(name), compile([properties])]));
    for (const role of stack.resources<RoleProperties>('AWS::IAM::Role')) {
      const { Policies = [], ManagedPolicyArns = [] } = role.properties;
      const own = attached.filter(
        ({ name, properties }) =>
          properties.Roles?.includes(role.name) || ManagedPolicyArns.includes(policyArn(name)),
      );
      const policy = compile([...Policies, ...own.map(({ properties }) => properties)]);
      this.#policies.set(arnOf('iam', `role/${role.name}`), policy);
    }
  }

  /** Why a principal may not do this. The operator, and any principal from outside the template, may do all. */
  refusalOf(principal: string, access: Access): string | undefined {
    const reason = this.#policies.get(principal)?.refusalOf(access);
    const target = access.resource ? ` on ${access.resource}` : '';
    return reason && `${principal} is not authorized to perform ${access.action}${target}: ${reason}`;
  }

  check(call: AwsCall): void {
    const { principal, service } = call;
    if (!principal || !this.#policies.has(principal)) return;
    for (const access of accessesOf(call)) {
      const refusal = this.refusalOf(principal, access);
      if (!refusal) continue;
      this.denials.add(refusal);
      throw new AwsError(
        service === 's3' || service === 'sqs' ? 'AccessDenied' : 'AccessDeniedException',
        `${refusal}. Grant it in the CDK app; a controller declares it under "aws"`,
        403,
      );
    }
  }
}

function policyArn(name: string): string {
  return arnOf('iam', `policy/${name}`);
}
