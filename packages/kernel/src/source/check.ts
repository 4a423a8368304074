// JavaScript takes any object for true, and tells no one, so a trace cannot see `if (flag)` or `i === 0`. They are found
// in the source of the user's function.

import { warn } from '@cu/base';
import { asUserCode, traceError, tracing } from '../emit/trace.ts';
import { isPacked } from '../emit/types.ts';
import { Value } from '../language/value.ts';
import { type Abstract, only, union } from './abstract.ts';
import { callFunction, enterReal } from './calls.ts';
import { atomOf, tracedOf } from './heap.ts';
import { modelledMethods } from './kernel-api.ts';
import { Reading } from './reading.ts';
import { sourceOf } from './syntax.ts';
import { unusedConditionIn } from './unused-condition.ts';

type UserFunction = (...args: never[]) => unknown;

/** What the source of a function shows. Each message lacks its subject. */
interface Verdict {
  readonly mistake?: readonly string[];
  readonly drop?: readonly string[];
  readonly hasUnresolvedNames?: boolean;
}

/**
 * Returns `fn` with checks for JavaScript that would silently trace another program. `subject` starts their messages.
 * `result` says whether anything takes what it returns.
 */
export function checked<F extends UserFunction>(subject: string, fn: F, result: 'used' | 'dropped' = 'used'): F {
  const verdicts = new Map<number, Verdict>();
  let hasWarned = false;
  const refuse = (message: readonly string[] | undefined): void => {
    if (message) throw traceError(`${subject} ${message[0]}`, ...message.slice(1));
  };
  const call = (...args: never[]): unknown => {
    const verdict = verdicts.get(args.length) ?? judge(fn, args, result);
    verdicts.set(args.length, verdict);
    // This comes first, since `while (flag)` would never return.
    refuse(verdict.mistake);
    const [returned, lines] = tracing('kernel').withLines(() => asUserCode(() => fn(...args)));
    // This comes last, since what the call itself throws says more.
    refuse(verdict.drop);
    const values = result === 'used' ? valuesIn(returned) : [];
    if (values.some(({ type }) => isPacked(type)))
      refuse(['returns a pair of halves, which no array holds.', 'Return one of pair.unpack().']);
    if (verdict.hasUnresolvedNames && !hasWarned) hasWarned = warnOfUnusedCondition(subject, lines, values);
    return returned;
  };
  return call as F;
}

/** The traced values in a result, down to the parts of a complex field. */
function valuesIn(result: unknown, depth = 2): Value[] {
  if (result instanceof Value) return [result];
  if (depth === 0 || typeof result !== 'object') return [];
  return Object.values(result ?? {}).flatMap((part) => valuesIn(part, depth - 1));
}

/** Returns whether there was one. A correct kernel may have one too, so it is no error. */
function warnOfUnusedCondition(subject: string, lines: readonly string[], results: readonly Value[]): boolean {
  const site = unusedConditionIn(lines, results);
  if (!site) return false;
  warn(
    'CU_UNUSED_CONDITION',
    `${subject} computes a condition that it never uses, at ${site}.`,
    "If JavaScript's if, ?:, && or ! tests it, the kernel is wrong: JavaScript takes every traced value for true.",
    'Write when() or select(), or leave the condition out. Node checks this in the source, which this runtime cannot do in full.',
  );
  return true;
}

function judge(fn: UserFunction, args: readonly unknown[], result: 'used' | 'dropped'): Verdict {
  const reading = new Reading(callFunction);
  const { mistakes } = reading;
  try {
    const given = args.map((arg) => argumentOf(reading, fn, arg));
    for (const [index, traced] of given.map((arg) => only('traced', arg)[0]).entries()) {
      // A function whose first number is missing has nothing to work on.
      if (traced) traced.mayBeLeftOut = traced.sort === 'pointer' || (traced.sort === 'number' && index > 0);
    }
    const how = { hasFixedArguments: true, result: result === 'dropped' ? result : undefined };
    const returned = enterReal(fn, given, reading, how);
    if (!returned) return {};
    mistakes.use(partsOf(returned));
    return { mistake: mistakes.first(), drop: mistakes.firstDrop(), hasUnresolvedNames: reading.hasUnresolvedNames };
  } catch {
    // A source that cannot be followed proves nothing, whether it is too long, overflows the stack or has odd objects.
    return {};
  }
}

/** An argument is traced, or else an object of such things: a complex number, or the fields of an accumulator. */
function argumentOf(reading: Reading, fn: UserFunction, arg: unknown): Abstract {
  const traced = tracedOf(arg);
  if (traced) return [traced];
  if (typeof arg !== 'object' || arg === null) return [atomOf(reading, arg)];
  const object = reading.compound(sourceOf(fn, reading)?.node);
  for (const [key, part] of Object.entries(arg)) object.cells.set(key, reading.cell(argumentOf(reading, fn, part)));
  for (const [key, method] of modelledMethods(arg)) object.cells.set(key, reading.cell([atomOf(reading, method)]));
  return [object];
}

/** A result, and what it holds down to the parts of a complex field. */
function partsOf(value: Abstract, depth = 2): Abstract {
  if (depth === 0) return value;
  const cells = only('compound', value).flatMap(({ cells, rest }) => [rest, ...cells.values()]);
  return union(value, ...cells.map((cell) => partsOf(cell.value, depth - 1)));
}
