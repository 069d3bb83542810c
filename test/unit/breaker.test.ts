import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ConnectionError, KubeError } from '../../lib/kube/errors.ts';
import { Breaker } from '../../lib/runtime/clusters/guarded-connection.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms, error?) =>
  new Promise((resolve, reject) => setTimeout(() => (error ? reject(error) : resolve({ destroy() {} })), ms));
const hang = () => after(5_000, new Error('timed out'));

/** A breaker with one request that is never answered, on a stand-in for a connection whose probes do as told. */
function suspecting(probe) {
  const connection = { access: { server: 'https://api.test' }, stream: vi.fn(probe) };
  const breaker = new Breaker();
  void breaker.watch(connection as never, new Promise(() => undefined));
  const admit = () =>
    breaker.admit(connection as never).then(
      () => 'admitted',
      ({ message }) => message,
    );
  return { probes: connection.stream, admit };
}

test.each([
  ['answers slowly', () => after(4_000)],
  ['forbids the probe', () => after(2_000, new KubeError(403, 'forbidden'))],
  ['refuses connections', () => after(1, new ConnectionError('refused'))],
])('a server that %s is not silent', async (_what, probe) => {
  const { probes, admit } = suspecting(probe);
  await vi.advanceTimersByTimeAsync(8_000);
  expect(probes).toHaveBeenCalledOnce();
  expect(await admit()).toBe('admitted');
});

test('a silent server fails requests at once, until a later probe is answered', async () => {
  const { probes, admit } = suspecting(hang);
  await vi.advanceTimersByTimeAsync(8_000);
  expect(await admit()).toBe('cannot reach the API server at api.test: it does not answer');
  expect(probes).toHaveBeenCalledOnce();

  probes.mockImplementation(async () => ({ destroy() {} }));
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await admit()).toBe('admitted');
});

test('a probe that was frozen with its sandbox is made again', async () => {
  const { probes, admit } = suspecting(hang);
  await vi.advanceTimersByTimeAsync(3_000);
  vi.setSystemTime(Date.now() + 60_000);
  probes.mockImplementation(() => after(1));
  await vi.advanceTimersByTimeAsync(5_000);
  expect(probes).toHaveBeenCalledTimes(2);
  expect(await admit()).toBe('admitted');
});
