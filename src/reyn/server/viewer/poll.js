// Keeps a view current. Asking again also sees what other processes do, and outlives a restart of the server.

const RETRY_MS = 1500;

/**
 * Calls `step` until it gives null or `signal` aborts; otherwise it gives the milliseconds to wait.
 * Returns a function that cuts the wait short.
 */
export function poll(step, onFailure, signal) {
  let bell;
  const wake = () => bell.resolve();
  document.addEventListener("visibilitychange", wake, { signal });
  (async () => {
    while (!signal.aborted) {
      bell = Promise.withResolvers();
      const began = performance.now();
      const wait = await step().catch((error) => {
        if (!signal.aborted) onFailure(error);
        return RETRY_MS;
      });
      if (wait === null) return;
      // The server also drives runs, so a view that is costly to read is read less often.
      if (!document.hidden) setTimeout(bell.resolve, Math.max(wait, 3 * (performance.now() - began)));
      await bell.promise;
    }
  })();
  return wake;
}
