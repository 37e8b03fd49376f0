// The fetches that have ended. They become performance entries only once somebody asks for those.

export interface EndedFetch {
  url: string;
  startTime: number;
  endTime: number;
  status: number;
}

export const DEFAULT_BUFFER_SIZE = 250;

// A longer URL is not worth its memory to a program that may never look.
const MAX_UNASKED_URL = 2048;

const unasked: EndedFetch[] = [];
let listener: ((fetch: EndedFetch) => void) | undefined;

export function logFetch(fetch: EndedFetch): void {
  if (listener) listener(fetch);
  else if (unasked.length < DEFAULT_BUFFER_SIZE && fetch.url.length <= MAX_UNASKED_URL) unasked.push(fetch);
}

/** Hands over the fetches so far, and each later one. It must not call user code. */
export function followFetches(callback: (fetch: EndedFetch) => void): void {
  listener = callback;
  for (const fetch of unasked.splice(0)) callback(fetch);
}
