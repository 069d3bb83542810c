import { Template } from 'aws-cdk-lib/assertions';
import { expect, test, vi } from 'vitest';
import { useStacks } from '../support/synth.ts';

vi.mock('../../cdk/compute/bundle.ts', () => import('../support/bundle-stand-in.ts'));

const { stackWith } = useStacks();

function manifestFunction(context) {
  const template = Template.fromStack(stackWith({ controllers: ['manifest'] }, { context }));
  const { Architectures, Layers, Environment } = Object.values(
    template.findResources('AWS::Lambda::Function'),
  ).find(({ Properties }) => Properties.Description === 'Outboard controller manifest').Properties;
  const { OUTBOARD_HELM, OUTBOARD_KUBECTL } = Environment.Variables;
  return [...Architectures, Layers?.length, OUTBOARD_HELM, OUTBOARD_KUBECTL];
}

test('only a deployment that renders carries Helm and kubectl, on the architecture that they are built for', () => {
  expect(manifestFunction({})).toEqual(['arm64', undefined, undefined, undefined]);
  expect(manifestFunction({ 'outboard:render': 'true' })).toEqual([
    'x86_64',
    1,
    '/opt/helm/helm',
    '/opt/kubectl/kubectl',
  ]);
});
