// The arithmetic of a kernel without its indices, for another kernel that has the elements in its registers.

import type { DType } from '@cu/base';
import { pack } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { evaluateVector } from '../division.ts';
import type { Element } from '../element.ts';
import type { VectorFormula } from '../formula.ts';
import type { Results } from './evaluate.ts';
import { type Call, type Expr, type Load, ofKind } from './expr.ts';

/** The last of `exprs` as a function of `loads`, and of the scalars among them. The others must all be calls. */
export function vectorFormulaOf(exprs: readonly Expr[], loads: readonly Load[], output: DType): VectorFormula {
  const scalars = ofKind(exprs, 'scalar');
  const calls = ofKind(exprs, 'call');
  const numbers = new Map<Expr, number>([...loads, ...scalars, ...calls].map((expr, at) => [expr, at]));
  const numberOf = (expr: Expr): number => numbers.get(expr) as number;
  const steps = calls.map(({ key, args, evaluate, takesPairs }) => ({
    key,
    args: args.map(numberOf),
    evaluate,
    takesPairs,
  }));
  const last = numberOf(exprs.at(-1) as Expr);
  const [inputs, scalarTypes] = [loads.map(({ buffer }) => buffer.dtype), scalars.map(({ dtype }) => dtype)];
  return {
    key: [inputs, scalarTypes, ...steps.map(({ key, args }) => `{${key}} ${args}`), last].join(';'),
    inputs,
    scalars: scalarTypes,
    outputs: [output],
    evaluate(inputsOfEach, given) {
      const leaves = inputsOfEach.map((each) => [...each, ...given]);
      const known = [...inputs, ...scalarTypes].map((_, at): Results => leaves.map((each) => each.slice(at, at + 1)));
      for (const { args, evaluate, takesPairs } of steps) {
        const argsOfEach = leaves.map((_, position) => args.flatMap((at) => known[at]?.[position] ?? []));
        known.push((takesPairs && leaves.length % 2 === 0 ? evaluatePairs : evaluateVector)(argsOfEach, evaluate));
      }
      return (known[last] as Results).flat();
    },
  };
}

/** Traces a function of 16-bit floats for two positions at a time, in half the instructions. */
function evaluatePairs(argsOfEach: readonly Element[][], evaluate: Call['evaluate']): Results {
  const results: Element[][] = [];
  for (let at = 0; at < argsOfEach.length; at += 2) {
    const [lows, highs] = argsOfEach.slice(at, at + 2) as [AnyValue[], AnyValue[]];
    const pairs = lows.map((low, arg): AnyValue => pack(`${low.type as 'float16'}x2`, low, highs[arg] as AnyValue));
    const halves = (evaluate(pairs) as AnyValue[]).map((pair) => pair.unpack() as [AnyValue, AnyValue]);
    results.push(
      halves.map(([low]) => low),
      halves.map(([, high]) => high),
    );
  }
  return results;
}
