// What other APIs do when an AbortSignal fires. It is apart from the class, since EventTarget is one of those APIs.

const stepsBySignal = new WeakMap<object, Set<() => void>>();

/** Runs `step` ahead of the signal's listeners. The result undoes that. */
export function onAbort(signal: object, step: () => void): () => void {
  const steps = stepsBySignal.get(signal) ?? new Set();
  stepsBySignal.set(signal, steps);
  steps.add(step);
  return () => void steps.delete(step);
}

export function runAbortSteps(signal: object): void {
  const steps = stepsBySignal.get(signal);
  stepsBySignal.delete(signal);
  steps?.forEach((step) => step());
}
