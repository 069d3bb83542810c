/** Fires on Ctrl-C or a kill that can be caught, so that a command can tidy up. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  // Not `once`: Ctrl-C arrives twice, from the terminal and from the launcher.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => controller.abort(new Error('interrupted')));
  return controller.signal;
}
