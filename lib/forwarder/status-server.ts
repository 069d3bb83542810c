import { createServer, type Server } from 'node:http';
import type { Forwarder } from './forwarder.ts';

/** Serves `/healthz`, `/readyz` and Prometheus's `/metrics`. */
export function createStatusServer(forwarder: Forwarder): Server {
  return createServer((request, response) => {
    const answer = (status: number, body: string): void => {
      response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body);
    };
    switch (request.url) {
      case '/healthz':
        return answer(200, 'ok\n');
      case '/readyz':
        return forwarder.isReady
          ? answer(200, 'ok\n')
          : answer(503, 'starting, stopping, a watch is failing, or SQS cannot be reached\n');
      case '/metrics':
        return answer(200, prometheusText(forwarder));
      default:
        return answer(404, 'not found\n');
    }
  });
}

function prometheusText({ watches, outboxes }: Forwarder): string {
  const family =
    <T>(label: string, sources: Map<string, T>) =>
    (name: string, help: string, read: (source: T) => number): string[] => [
      `# HELP outboard_forwarder_${name} ${help}`,
      `# TYPE outboard_forwarder_${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
      ...[...sources].map(
        ([id, source]) => `outboard_forwarder_${name}{${label}=${JSON.stringify(id)}} ${read(source)}`,
      ),
    ];
  const perWatch = family('watch', watches);
  const perController = family('controller', outboxes);
  return [
    ...perWatch('watch_up', 'Whether the watch is open.', ({ state }) => Number(state === 'watching')),
    ...perWatch('objects', 'Objects with a fingerprint.', ({ size }) => size),
    ...perWatch('events_total', 'Changes seen.', ({ events }) => events),
    ...perWatch('lists_total', 'Full lists.', ({ lists }) => lists),
    ...perWatch('watch_failures_total', 'Failed lists and watches.', ({ failures }) => failures),
    ...perController('pending_keys', 'Keys waiting to be sent.', ({ size }) => size),
    ...perController('sent_total', 'Keys that SQS accepted.', ({ sent }) => sent),
    ...perController('send_failures_total', 'Keys that had to be sent again.', ({ failures }) => failures),
    '# TYPE process_resident_memory_bytes gauge',
    `process_resident_memory_bytes ${process.memoryUsage.rss()}`,
    '',
  ].join('\n');
}
