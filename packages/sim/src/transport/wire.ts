// What is written in a mailbox. Numbers and a launch's arguments go there; what is rare or large is posted on the
// connection's channel just before. Host arrays go as addresses, and their bytes follow in pieces if the machine asks.

import { isSharedArrayBuffer } from 'node:util/types';
import { bytesOf } from '@cu/base';
import type { KernelNodeParams } from '@cu/driver';
import {
  type DriverFunction,
  functions,
  hostAddress,
  inputsOf,
  mapFields,
  ncclLibrary,
  type Param,
  type StructLayout,
} from '@cu/driver/internal';
import type { CallName } from '../machine/calls/handlers.ts';
import type { Refusal } from '../machine/common/refusal.ts';
import type { HostArray } from '../machine/common/steps.ts';
import type { ControlName } from '../machine/controls.ts';
import type { Settings } from '../options/settings.ts';
import { type Mailbox, payloadBytes } from './mailbox.ts';

/** The first message of a connection. */
export interface Handshake {
  readonly channel: string;
  readonly memory: SharedArrayBuffer;
  readonly threadId: number;

  readonly task: number;
}

/** A request that is not a driver call. `dispose` and `finish` return the failures that nobody was told of. */
export type Command =
  | { readonly verb: 'open'; readonly machine: number; readonly settings: Settings }
  | { readonly verb: 'dispose'; readonly machine: number }
  | { readonly verb: 'control'; readonly machine: number; readonly name: ControlName; readonly args: unknown[] }
  | { readonly verb: 'finish' };

/** The answer to a command. It can be of any size, so it is serialized and crosses in pieces. */
export type Answer = { readonly result: unknown } | { readonly failure: Failure };

/** A `Refusal`, as it crosses. */
export type Failure = Pick<Refusal, 'code' | 'detail'>;

/**
 * The places of a mailbox's fields. `kind` is a `Request` or a `Reply`; `site` counts from 1, and a new one is posted.
 * `posts` counts all that the client has posted.
 */
export const Field = {
  kind: 0,
  ticket: 1,
  machine: 2,
  context: 3,
  name: 4,
  value: 5,
  offset: 6,
  site: 7,
  args: 8,
  node: 24,
  posts: 32,
} as const;

/** What a client asks. A call with ticket 0 is answered when it ends; one with another is resumed until it has. */
export const Request = { hello: 0, command: 1, call: 2, resume: 3, restOfAnswer: 4 } as const;

/** What the service answers. For `upload` and `download`, `value` bytes at `offset` cross in the payload. */
export const Reply = { nothing: 0, number: 1, json: 2, failure: 3, pending: 4, upload: 5, download: 6 } as const;

/** How the calls of one function cross. */
export interface Signature {
  readonly name: CallName;
  readonly row: DriverFunction;
  readonly index: number;
  readonly inputs: readonly Param[];
  /** Which argument is host memory, or -1. */
  readonly hostIndex: number;
  /** Its result is bytes, which are downloaded in pieces. */
  readonly returnsImage: boolean;
  /** Whether the machine is told where the program calls it. */
  readonly isSited: boolean;
}

/** The functions whose calls a message may have to point to: they make or free memory, or give work. */
const sited =
  /^nccl(All|Reduce|Broadcast|Send|Recv|Comm(Abort|Destroy))|^cu(Mem(Alloc|Free|Host(Un)?[rR]egister|cpy|set)|Array(3DCreate|Destroy)|Module(Load|Unload)|CtxDestroy|DevicePrimaryCtxRe(lease|set)|Launch|Graph(Launch|Add|ExecKernel))/;

const rows = Object.entries({ ...functions, ...ncclLibrary.functions }) as [CallName, DriverFunction][];

/** Every function of the driver and of NCCL. */
export const signatures: readonly Signature[] = rows.map(([name, row], index) => {
  const inputs = inputsOf(row);
  const returnsImage = row.params.some(({ out, passing }) => out && passing === 'bytes');
  return {
    name,
    row,
    index,
    inputs,
    returnsImage,
    isSited: sited.test(name),
    hostIndex: inputs.findIndex(({ passing }) => passing.startsWith('host-')),
  };
});

/** The numbers of a kernel node, which cross in the fields from `node` on. Its arguments cross as a launch's do. */
const nodeNumbers = [
  'func',
  'gridDimX',
  'gridDimY',
  'gridDimZ',
  'blockDimX',
  'blockDimY',
  'blockDimZ',
  'sharedMemBytes',
] as const;

/** In place of an argument: it has been posted. */
const posted = Number.NaN;

/** Writes the arguments of a call. */
export function writeArguments(
  { fields, payload }: Mailbox,
  { name, inputs }: Signature,
  args: readonly unknown[],
  post: (value: unknown) => void,
): void {
  for (let i = 0; i < inputs.length; i++) {
    const passing = inputs[i]?.passing;
    let value = args[i];
    let field = posted;
    if (passing === 'kernel-node') {
      const node = value as KernelNodeParams;
      for (const [j, key] of nodeNumbers.entries()) fields[Field.node + j] = node[key] ?? 0;
      value = node.params;
    }
    if (typeof value === 'number' || value === null) {
      field = value ?? 0;
    } else if (passing === 'struct') {
      post(mapFields(inputs[i]?.layout as StructLayout, value, (member) => fieldForMachine(member.value)));
    } else if (!ArrayBuffer.isView(value)) {
      // A string, a list or a launch's configuration. An object may come with methods, which structured clone refuses.
      post(JSON.parse(JSON.stringify(value)));
    } else if (passing !== 'bytes' && passing !== 'kernel-node') {
      const address = addressOf(value);
      if (name === 'cuMemHostRegister' && isSharedArrayBuffer(value.buffer))
        post({ address, shared: bytesOf(value) } satisfies HostArray);
      else field = address;
    } else if (value.byteLength <= payloadBytes) {
      payload.set(bytesOf(value));
      field = value.byteLength;
    } else {
      // Structured clone would copy the whole buffer behind a view.
      post(new Uint8Array(bytesOf(value)));
    }
    fields[Field.args + i] = field;
  }
}

const addressOf = (host: ArrayBufferView): number => (host.byteLength === 0 ? 0 : hostAddress(host));

function fieldForMachine(value: unknown): unknown {
  return ArrayBuffer.isView(value) ? ({ address: addressOf(value) } satisfies HostArray) : (value ?? 0);
}

/** Reads the arguments of a call. */
export function readArguments({ fields, payload }: Mailbox, signature: Signature, take: () => unknown): unknown[] {
  const readBytes = (field: number): Uint8Array => {
    if (Number.isNaN(field)) return take() as Uint8Array;
    const bytes = new Uint8Array(field);
    payload.copy(bytes, 0, 0, field);
    return bytes;
  };
  return signature.inputs.map(({ passing }, i) => {
    const field = fields[Field.args + i] as number;
    if (passing === 'bytes') return readBytes(field);
    if (passing === 'kernel-node') {
      const node: Record<string, unknown> = { params: readBytes(field) };
      for (const [j, key] of nodeNumbers.entries()) node[key] = fields[Field.node + j];
      return node;
    }
    if (Number.isNaN(field)) return i === signature.hostIndex ? weighed(take() as HostArray) : take();
    return i === signature.hostIndex ? ({ address: field } satisfies HostArray) : field;
  });
}

/**
 * V8 does not count shared memory towards a collection, so a service that makes little garbage would hold on to all that
 * was ever registered. An untouched buffer of the same size does count, and costs no pages.
 */
function weighed(host: HostArray): HostArray {
  new ArrayBuffer(host.shared?.byteLength ?? 0);
  return host;
}

/** Writes the result of a call. */
export function writeResult(mailbox: Mailbox, result: unknown): void {
  const { fields } = mailbox;
  // An image has crossed already, as a download.
  if (result === undefined || result instanceof Uint8Array) {
    fields[Field.kind] = Reply.nothing;
  } else if (typeof result === 'number') {
    fields[Field.kind] = Reply.number;
    fields[Field.value] = result;
  } else {
    fields[Field.kind] = Reply.json;
    fields[Field.value] = mailbox.payload.write(JSON.stringify(result));
  }
}

/** Writes why a call failed. */
export function writeFailure(mailbox: Mailbox, { code, detail }: Failure): void {
  writeResult(mailbox, { code, detail: detail?.slice(0, payloadBytes / 8) });
  mailbox.fields[Field.kind] = Reply.failure;
}

/** Reads a result, or a `Failure`. */
export function readResult({ fields, payload }: Mailbox): unknown {
  const kind = fields[Field.kind];
  if (kind === Reply.nothing) return undefined;
  return kind === Reply.number ? fields[Field.value] : JSON.parse(payload.toString('utf8', 0, fields[Field.value]));
}
