import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { VARIABLES } from '../../lib/pulumi/environment.ts';

const HISTORY = Duration.days(90);
/** Deleted only when the deploy that made it is rolled back, as it holds nothing then. */
const KEPT = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

/** The bucket of one controller's stacks and the key of their secrets. Both outlive the deployment. */
export class PulumiState extends Construct {
  readonly bucket: Bucket;
  readonly key: Key;

  constructor(scope: Construct, id: string, controller: string) {
    super(scope, id);
    this.key = new Key(this, 'Key', {
      description: `Secrets in the Pulumi state of Outboard controller ${controller}`,
      enableKeyRotation: true,
      removalPolicy: KEPT,
    });
    // Not under that key, so that leave to read the state is not leave to read its secrets.
    this.bucket = new Bucket(this, 'Bucket', {
      versioned: true,
      encryption: BucketEncryption.S3_MANAGED,
      enforceSSL: true,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      removalPolicy: KEPT,
      lifecycleRules: [
        {
          noncurrentVersionExpiration: HISTORY,
          expiredObjectDeleteMarker: true,
          abortIncompleteMultipartUploadAfter: Duration.days(1),
        },
        { prefix: '.pulumi/history/', expiration: HISTORY },
      ],
    });
  }

  get environment(): Record<string, string> {
    const query = `?region=${Stack.of(this).region}&awssdk=v2`;
    return {
      [VARIABLES.backend]: `s3://${this.bucket.bucketName}${query}`,
      [VARIABLES.secretsProvider]: `awskms://${this.key.keyId}${query}`,
    };
  }

  /** The role cannot delete an earlier version of any state. */
  grantUse(role: Role): void {
    const allow = (actions: string[], resource: string): void =>
      void role.addToPolicy(new PolicyStatement({ actions, resources: [resource] }));
    allow(['s3:ListBucket'], this.bucket.bucketArn);
    allow(['s3:GetObject', 's3:PutObject', 's3:DeleteObject'], this.bucket.arnForObjects('*'));
    allow(['kms:Encrypt', 'kms:Decrypt'], this.key.keyArn);
  }
}
