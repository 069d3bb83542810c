// No test may reach a real account, whatever the machine has configured.
for (const name of Object.keys(process.env)) {
  if (name.startsWith('AWS_') || name === 'KUBECONFIG' || /^OUTBOARD_(STACK|DIR|REGISTRY)$/.test(name))
    delete process.env[name];
}
Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_EC2_METADATA_DISABLED: 'true',
});

// Kubernetes, Pulumi and esbuild share the cores, so their collectors and idle threads take time from each other.
Object.assign(process.env, { GOGC: '400', GOMAXPROCS: '1' });
