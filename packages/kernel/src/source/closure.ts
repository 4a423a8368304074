// What the free names of a function stand for. A name says nothing, since `when` may be imported as `w` and a user may
// have a `range` of their own. Only V8's inspector can look into a closure. It is used in this thread, and opens no port.

import type { Session } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import type { Reading } from './reading.ts';

/** The hidden parts of a function. */
export interface Internals {
  /** Copies of the variables that it can see, a record for each scope, innermost first. The global scope is left out. */
  readonly scopes?: readonly Record<string, unknown>[];
  /** What `bind` was given, if that made it. */
  readonly bound?: { readonly target: unknown; readonly self: unknown; readonly args: readonly unknown[] };
}

/** The inspector reaches objects only through the main global object, which has this property during an inspection. */
const slotName = 'cu.inspected';

const stepsPerInspection = 250;

interface Slot {
  fn: object;
  parts: Record<string, unknown>;
}

interface Reply {
  readonly result?: { readonly objectId?: string };
  readonly internalProperties?: readonly { name: string; value: { objectId?: string; value?: unknown } }[];
}

/** Looks into `fn`. Gives nothing where the runtime has no inspector, or forbids it. */
export function internalsOf(fn: object, reading: Reading): Internals {
  reading.step(stepsPerInspection);
  const { '[[Scopes]]': scopes, '[[TargetFunction]]': target, ...rest } = internalPropertiesOf(fn);
  if (target) return { bound: { target, self: rest['[[BoundThis]]'], args: rest['[[BoundArgs]]'] as unknown[] } };
  if (!scopes) return {};
  const listed = Array.from(scopes as { description: string; object: Record<string, unknown> }[]);
  // The scope of a `with` is the user's own object, which may be a proxy or have getters.
  if (listed.some(({ description }) => description.startsWith('With'))) return {};
  const copies = listed.filter(({ description }) => description !== 'Global').map(({ object }) => object);
  for (const copy of copies) reading.step(Object.keys(copy).length / 2);
  return { scopes: copies };
}

function internalPropertiesOf(fn: object): Slot['parts'] {
  const slot: Slot = { fn, parts: {} };
  const mainGlobal = runInThisContext('globalThis');
  let session: Session | undefined;
  try {
    mainGlobal[Symbol.for(slotName)] = slot;
    session = new (process.getBuiltinModule('node:inspector').Session)();
    session.connect();
    const slotText = `globalThis[Symbol.for('${slotName}')]`;
    const objectId = ask(session, 'Runtime.evaluate', { expression: `${slotText}.fn` }).result?.objectId;
    const { internalProperties = [] } = ask(session, 'Runtime.getProperties', { objectId, ownProperties: true });
    const wanted = internalProperties.filter(({ name }) => /Scopes|Target|Bound/.test(name));
    ask(session, 'Runtime.callFunctionOn', {
      objectId,
      functionDeclaration: `(names, ...parts) => names.forEach((name, at) => (${slotText}.parts[name] = parts[at]))`,
      arguments: [{ value: wanted.map(({ name }) => name) }, ...wanted.map(({ value }) => value)],
    });
  } catch {
    // The function is then read without its free names.
  } finally {
    session?.disconnect();
    delete mainGlobal[Symbol.for(slotName)];
  }
  return slot.parts;
}

/** A session with its own thread answers before `post` returns. */
function ask(session: Session, method: string, params: object): Reply {
  let answer: Reply = {};
  session.post(method, params, (_, reply) => {
    answer = reply ?? {};
  });
  return answer;
}
