import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';

/** The messages of a channel, taken synchronously and in order. */
export class Inbox {
  readonly channel: BroadcastChannel;
  /** Those that the event loop got to first. */
  readonly #delivered: unknown[] = [];

  constructor(name: string) {
    this.channel = new BroadcastChannel(name);
    this.channel.onmessage = (event) => this.#delivered.push((event as { data: unknown }).data);
  }

  /** The next message, if there is one. */
  take(): unknown {
    return this.#delivered.shift() ?? receiveMessageOnPort(this.channel as unknown as MessagePort)?.message;
  }
}
