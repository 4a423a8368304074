import { randomUUID } from 'node:crypto';
import { deserialize } from 'node:v8';
import { BroadcastChannel, threadId } from 'node:worker_threads';
import { cudaError, ownTask } from '@cu/base';
import { getOrInsert } from '../util/collections.ts';
import { checkIntervalMs, Lifeline, type ServiceAddress } from './lifeline.ts';
import { Mailbox } from './mailbox.ts';
import {
  type Answer,
  type Command,
  Field,
  type Handshake,
  Reply,
  Request,
  readResult,
  type Signature,
  writeArguments,
} from './wire.ts';

const connections = new Map<string, Connection>();

/** This thread's connection to a service. */
export function connectionTo(service: ServiceAddress): Connection {
  return getOrInsert(connections, service.channel, () => new Connection(service));
}

/** A client's end. Its methods block and need no event loop, so they also work while the thread exits. */
export class Connection {
  readonly #lifeline: Lifeline;
  readonly #mailbox = new Mailbox();
  readonly #channel: BroadcastChannel;
  readonly #post = (value: unknown): void => {
    this.#channel.postMessage(value);
    this.#mailbox.fields[Field.posts] = ++this.#postCount;
  };
  #postCount = 0;
  /** The numbers of the sites that the service has been sent. */
  readonly #sites = new Map<string, number>();
  #lastTicket = 0;

  constructor(service: ServiceAddress) {
    this.#lifeline = new Lifeline(service);
    this.#requireService();
    const channel = new BroadcastChannel(`${service.channel}.${randomUUID()}`);
    channel.unref();
    this.#channel = channel;

    // A MessagePort cannot be inherited, and passing one on needs the event loops of the threads in between.
    const door = new BroadcastChannel(service.channel);
    const { memory } = this.#mailbox;
    door.postMessage({ channel: channel.name, memory, threadId, task: ownTask() } satisfies Handshake);
    door.close();
    this.#lifeline.announce();
    // Whatever is posted before the service has opened the channel is lost.
    this.#exchange(Request.hello, 0);
  }

  /** Has a command carried out, and returns its result. */
  command(command: Command): unknown {
    this.#post(command);
    const { fields, payload } = this.#mailbox;
    const pieces: Buffer[] = [];
    do {
      this.#exchange(pieces.length === 0 ? Request.command : Request.restOfAnswer, 0);
      pieces.push(Buffer.from(payload.subarray(0, fields[Field.value])));
    } while (fields[Field.kind] === Reply.download);
    const answer: Answer = deserialize(Buffer.concat(pieces));
    if ('result' in answer) return answer.result;
    throw cudaError(answer.failure.code, ...(answer.failure.detail ?? '').split('\n'));
  }

  /** A number for a call that is to be resumed rather than waited for. */
  newTicket(): number {
    return ++this.#lastTicket;
  }

  /** Starts a call, and returns the kind of reply. With a ticket, it runs as on another thread, in `context`. */
  call(
    machine: number,
    signature: Signature,
    args: readonly unknown[],
    site?: string,
    ticket = 0,
    context = 0,
  ): number {
    const { fields } = this.#mailbox;
    fields[Field.machine] = machine;
    fields[Field.context] = context;
    fields[Field.name] = signature.index;
    writeArguments(this.#mailbox, signature, args, this.#post);
    fields[Field.site] = site ? this.#numberOf(site) : 0;
    return this.#exchange(Request.call, ticket);
  }

  /** Lets a call go on, and returns the kind of reply. */
  resume(ticket: number): number {
    return this.#exchange(Request.resume, ticket);
  }

  /** Moves the piece of `host` that the last reply was about, and lets the call go on. A list collects the pieces. */
  transfer(ticket: number, host: Uint8Array | Uint8Array[]): number {
    const { fields, payload } = this.#mailbox;
    const offset = fields[Field.offset] as number;
    const length = fields[Field.value] as number;
    if (Array.isArray(host)) host.push(new Uint8Array(payload.subarray(0, length)));
    else if (fields[Field.kind] === Reply.upload) payload.set(host.subarray(offset, offset + length));
    else host.set(payload.subarray(0, length), offset);
    return this.resume(ticket);
  }

  /** The result or the failure in the last reply. */
  result(): unknown {
    return readResult(this.#mailbox);
  }

  #numberOf(site: string): number {
    if (!this.#sites.has(site)) {
      this.#post(site);
      this.#sites.set(site, this.#sites.size + 1);
    }
    return this.#sites.get(site) as number;
  }

  #exchange(kind: number, ticket: number): number {
    const mailbox = this.#mailbox;
    this.#requireService();
    mailbox.fields[Field.kind] = kind;
    mailbox.fields[Field.ticket] = ticket;
    mailbox.send();
    this.#lifeline.ring();
    while (!mailbox.awaitAnswer(checkIntervalMs)) {
      this.#lifeline.checkSilence();
      this.#requireService();
    }
    return mailbox.fields[Field.kind] as number;
  }

  #requireService(): void {
    const reason = this.#lifeline.endReason;
    if (reason === undefined) return;
    throw cudaError(
      'CU_SIM_ENDED',
      'The simulated machine has ended, and all that was on it is gone.',
      reason,
      'Make a new one with simulator(), on a thread that outlives those that use it.',
    );
  }
}
