import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Assembly } from '../synth.ts';
import { LocalStack } from '../template.ts';
import { REGION } from './account.ts';
import { createTables, LocalDynamoDb } from './dynamodb.ts';
import { AwsGateway } from './gateway.ts';
import { IamStandIn } from './iam/iam-stand-in.ts';
import { UsersStandIn } from './iam/users-stand-in.ts';
import { SecretsStandIn } from './secrets-stand-in.ts';
import { LocalSqs } from './sqs.ts';
import { assetBucketStandIn, cloudFormationStandIn } from './stack-stand-ins.ts';

export interface ClientConfig {
  endpoint: string;
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string };
}

/** The AWS of the local runtime: two emulators and some small stand-ins, behind one endpoint. */
export class LocalAws {
  readonly gateway = new AwsGateway();
  readonly sqs = new LocalSqs();
  readonly secrets = new SecretsStandIn();
  readonly iam = new IamStandIn();
  readonly users = new UsersStandIn(this.gateway);
  /** For whoever runs commands against this runtime. */
  environment: Record<string, string> = {};
  #deployed: { stack: LocalStack; assembly: Assembly } | undefined;

  async start(): Promise<void> {
    const { gateway } = this;
    const dynamo = new LocalDynamoDb();
    await Promise.all([gateway.start(), this.sqs.start()]);
    gateway.interceptors.add((call) => this.iam.check(call));
    gateway.interceptors.add((call) => this.users.check(call));
    gateway.serve('iam', (call, response) => this.users.serve(call, response));
    gateway.serve('sqs', (call, response) => this.sqs.serve(call, response));
    gateway.serve('dynamodb', (call, response) => dynamo.serve(call, response));
    gateway.serve('secretsmanager', (call, response) => this.secrets.serve(call, response));
    gateway.serve(
      'cloudformation',
      cloudFormationStandIn(() => this.deployed.stack),
    );
    gateway.serve(
      's3',
      assetBucketStandIn(() => this.deployed.assembly),
    );
    this.environment = gateway.environmentFor('operator');
  }

  /** Options for an SDK client in this process. */
  get clientConfig(): ClientConfig {
    const credentials = { accessKeyId: this.environment.AWS_ACCESS_KEY_ID ?? '', secretAccessKey: 'local' };
    return { endpoint: this.gateway.url, region: REGION, credentials };
  }

  get deployed(): { stack: LocalStack; assembly: Assembly } {
    if (!this.#deployed) throw new Error('nothing is deployed yet');
    return this.#deployed;
  }

  /** The first deploy creates the queues and tables; a later one keeps them. */
  async deploy(assembly: Assembly): Promise<LocalStack> {
    const stack = new LocalStack(assembly.stackName, assembly.template, this.gateway.url);
    if (!this.#deployed) {
      const dynamo = new DynamoDBClient(this.clientConfig);
      await Promise.all([this.sqs.createQueues(stack), createTables(dynamo, stack)]).finally(() =>
        dynamo.destroy(),
      );
    }
    this.iam.load(stack);
    this.secrets.create(stack);
    this.#deployed = { stack, assembly };
    return stack;
  }
}
