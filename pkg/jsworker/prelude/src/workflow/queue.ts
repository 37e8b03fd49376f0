/** First in, first out. An array's `shift` would make a long queue quadratic. */
export class Queue<T> {
  #incoming: T[] = [];
  #outgoing: T[] = [];

  push(item: T): void {
    this.#incoming.push(item);
  }

  peek(): T | undefined {
    if (this.#outgoing.length === 0 && this.#incoming.length > 0) {
      [this.#incoming, this.#outgoing] = [this.#outgoing, this.#incoming.toReversed()];
    }
    return this.#outgoing.at(-1);
  }

  take(): T | undefined {
    this.peek();
    return this.#outgoing.pop();
  }
}
