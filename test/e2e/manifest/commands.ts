import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMap } from 'outboard';
import { expect, test } from 'vitest';
import { configMap, job, layerOf, namespaceNamed, Scene, widgets } from './harness.ts';

export function commandScenarios(runtime) {
  const save = (name, text) => {
    writeFileSync(join(runtime.directory, name), text);
    return name;
  };

  test('diff shows what an upgrade would do, hides the values of Secrets, and changes nothing', async () => {
    const scene = await Scene.create(runtime);
    const { namespace } = scene;
    const secret = (password) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: scene.at('s'),
      stringData: { password },
    });
    const same = configMap(scene.at('same'));
    await scene.install([
      same,
      configMap(scene.at('edited'), { a: '1' }),
      configMap(scene.at('dropped')),
      secret('hunter1'),
      job(scene.at('j')),
    ]);
    await scene.reaches('Ready');
    const before = await scene.client.list(ConfigMap, { namespace });

    const { crd, object } = widgets(namespace);
    const fresh = { namespace: `${namespace}-new`, name: 'n' };
    const next = [
      same,
      configMap(scene.at('edited'), { a: '\u001B[2J' }),
      secret('hunter2'),
      job(scene.at('j'), { image: 'web:2' }),
    ];
    const file = save(
      'next.yaml',
      layerOf([...next, namespaceNamed(fresh.namespace), configMap(fresh), crd, object(fresh)]),
    );
    const { stdout, code } = await runtime.outboard('diff', file, '--name', 'app', '-n', namespace);
    expect([code, ...stdout.replaceAll(namespace, 'NS').replace(/ +/g, ' ').split('\n')]).toEqual([
      0,
      'change ConfigMap NS/edited',
      ' .data.a: "1" -> "\\u001b[2J"',
      'change Secret NS/s',
      ' .data.password: "(hidden)" -> "(hidden)"',
      'replace Job NS/j: spec.template is immutable',
      'create Namespace NS-new',
      'create ConfigMap NS-new/n: not checked: NS-new comes with this release',
      'create CustomResourceDefinition widgets.NS.example.com',
      'create Widget NS-new/n: not checked: its CRD comes with this release',
      'prune ConfigMap NS/dropped',
      '4 to create, 2 to change, 1 to replace, 1 to prune, 1 unchanged',
      '',
    ]);
    expect(await scene.client.list(ConfigMap, { namespace })).toEqual(before);

    const invalid = save('invalid.yaml', layerOf([configMap(scene.at('a'), { 'bad key': '' })]));
    const refused = await runtime.outboard('diff', invalid, '--name', 'absent', '--json');
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('There is no Manifest default/absent'),
    });
    expect(JSON.parse(refused.stdout)).toMatchObject([
      { action: 'reject', name: 'a', reason: expect.stringContaining('bad key') },
    ]);
  });

  test('push says what is wrong with its input, and prints nothing to apply', async () => {
    const good = save('good.yaml', layerOf([configMap({ name: 'a' })]));
    const cases = [
      [['absent.yaml', 'app', '--name', 'app'], 'cannot read absent.yaml: there is no such file'],
      [[save('bad.yaml', 'kind: [\n'), 'app', '--name', 'app'], 'bad.yaml: document 1 (line 1): bad YAML'],
      [[save('empty.yaml', ''), 'app', '--name', 'app'], 'holds no objects'],
      [[good, 'App:v1', '--name', 'app'], '"App:v1" is not a repository'],
      [[good, 'app', '--name', 'My App'], '--name takes lower-case letters'],
    ];
    for (const [args, message] of cases) {
      const { code, stdout, stderr } = await runtime.outboard('push', ...args);
      expect({ failed: code > 0, stdout, stderr }).toEqual({
        failed: true,
        stdout: '',
        stderr: expect.stringContaining(message),
      });
    }
  });
}
