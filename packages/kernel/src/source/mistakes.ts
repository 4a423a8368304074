// What counts as a mistake, and what is said of it. Where a correct kernel could have the same source, it is none.

import type { Node } from 'acorn';
import { type Abstract, isNullish, only, pastTheEnd, type Site, type Traced, union, unmarked } from './abstract.ts';
import { excerpt } from './syntax.ts';

/** What to write for each way of taking a value for true or false. */
const remedies = {
  if: 'Write when(condition, () => { ... }), with x.ne(0) as the condition for a number.',
  loop: 'Write loopWhile(() => condition, () => { ... }), or range().',
  '?:': 'Write select(condition, a, b), or when(condition, then, otherwise).',
  '&&': 'Write a.and(b), or when(a, () => { ... }).',
  '||': 'Write a.or(b), or select(a.ne(0), a, b) for numbers.',
  '!': 'Write condition.not(), or x.eq(0) for a number.',
  Boolean: "Write x.to('bool').",
  callback: 'A list is searched as the kernel is traced. Combine conditions with .and() and .or(), or use select().',
};

/** What to write for each way of comparing a value. */
const comparisonRemedies = {
  '===': 'Write a.eq(b) for a === b, and a.ne(b) for a !== b.',
  switch: 'Write when(x.eq(value), () => { ... }) for each case.',
  search: 'Compare with x.eq(value), and combine the conditions with .or().',
  Number: 'Write x.isNaN() or x.isFinite().',
};

/** A way in which JavaScript takes a value for true or false. */
export type Test = keyof typeof remedies;
type Comparison = keyof typeof comparisonRemedies;

/** All that one expression has been seen to be, so that a helper is judged by all of its calls. */
interface Seen<Form> {
  readonly site: Site;
  readonly form: Form;
  value: Abstract;
  other: Abstract;
}

/** The evidence that a reading gathers. */
export class Mistakes {
  readonly #certain: string[][] = [];
  readonly #tests = new Map<Node, Seen<Test>>();
  readonly #comparisons = new Map<Node, Seen<Comparison>>();
  readonly #drops = new Map<Node, { readonly site: Site; readonly isWasted: boolean }>();

  /** Notes that the kernel is given these. */
  use(value: Abstract): void {
    for (const traced of only('traced', value)) for (const each of traced.lineage) each.isUsed = true;
    for (const { write, call } of only('stale', value)) {
      this.report(
        write,
        `changes a JavaScript variable or list inside ${call}(), and the kernel depends on that`,
        `The function that ${call}() is given runs exactly once, as the kernel is traced, whatever the threads will do.`,
        `Make a variable() before the ${call}(), and set() it inside.`,
      );
    }
  }

  /** Notes that the expression `operand` is taken for true or false. */
  test(operand: Node, value: Abstract, form: Test, site: Site): void {
    this.#note(this.#tests, operand, { site, form, value, other: [] });
  }

  /** Notes that the expression `operand` is compared with `other`. */
  compare(operand: Node, value: Abstract, other: Abstract, form: Comparison, site: Site): void {
    this.#note(this.#comparisons, operand, { site, form, value, other });
  }

  /** Notes that the result of a call is dropped, and whether the call did nothing but make that traced result. */
  drop(site: Site, isWasted: boolean): void {
    this.#drops.set(site.node, { site, isWasted: isWasted && (this.#drops.get(site.node)?.isWasted ?? true) });
  }

  /** Notes a mistake that needs no more evidence. */
  report(site: Site, what: string, ...remedy: string[]): void {
    this.#certain.push([located(site, what), ...remedy]);
  }

  /** The lines of a message for the first mistake, less its subject. */
  first(): string[] | undefined {
    for (const { site, form, value } of this.#tests.values()) {
      if (!isWronglyTested(value)) continue;
      const reason = 'JavaScript takes every traced value for true, whatever it will hold when the kernel runs.';
      const isPointer = only('traced', value).every(({ sort }) => sort === 'pointer');
      const remedy = isPointer ? 'To say that a pointer is null, pass a bool beside it, for when().' : remedies[form];
      this.report(site, 'has JavaScript test a traced value', reason, remedy);
    }
    for (const { site, form, value, other } of this.#comparisons.values()) {
      if (!isWronglyCompared(value, other)) continue;
      const reason = 'JavaScript looks at the object, and not at what it will hold when the kernel runs.';
      this.report(site, 'has JavaScript compare a traced value', reason, comparisonRemedies[form]);
    }
    return this.#certain[0];
  }

  /** The same, for the first result that is dropped. */
  firstDrop(): string[] | undefined {
    const drop = [...this.#drops.values()].find(({ isWasted }) => isWasted);
    const remedy = 'Keep the result, as in sum.set(sum.add(x)) for a variable(), or store it with p.set(i, value).';
    return drop && [located(drop.site, 'drops the result of a call that changes nothing'), remedy];
  }

  #note<Form>(all: Map<Node, Seen<Form>>, operand: Node, seen: Seen<Form>): void {
    const earlier = all.get(operand);
    const [value, other] = [union(earlier?.value ?? [], seen.value), union(earlier?.other ?? [], seen.other)];
    all.set(operand, { ...seen, value: unmarked(value), other: unmarked(other) });
  }
}

function located({ node, scope }: Site, what: string): string {
  const { name } = scope.surroundings;
  return `${what}: \`${excerpt(scope.source, node)}\`${name && `, in ${name}`}.`;
}

/** A function that tests its argument and also uses it, as in `if (bias) y = y.add(bias)`, may well be given none. */
function mayBeOptional(traced: Traced): boolean {
  const { isGuarded, isRequired, isUsed, parent } = traced;
  if (isGuarded) return true;
  return parent !== undefined && !isRequired && (isUsed || mayBeOptional(parent));
}

function isAlwaysTraced(value: Abstract): value is readonly Traced[] {
  return value.length > 0 && value.every((atom) => atom.kind === 'traced' && !mayBeOptional(atom));
}

function isWronglyTested(value: Abstract): boolean {
  const present: Abstract = value.filter((atom) => atom !== pastTheEnd);
  if (!isAlwaysTraced(present)) return false;
  // The test may ask only whether there is a value, but nobody makes one for that alone.
  const isWasted = (traced: Traced): boolean => !traced.lineage.some(({ isUsed }) => isUsed);
  // So may a test of a parameter, as in `(x, bias) => (bias ? x.add(bias) : x)`.
  const mayBeMissing = present.length < value.length || present.some(({ mayBeLeftOut }) => mayBeLeftOut);
  if (mayBeMissing) return present.every(isWasted);
  return present.every(
    (traced) => !traced.parent || traced.isRequired || traced.sort === 'condition' || isWasted(traced),
  );
}

function isWronglyCompared(value: Abstract, other: Abstract): boolean {
  const present: Abstract = value.filter((atom) => !isNullish(atom));
  if (!isAlwaysTraced(present) || other.length === 0) return false;
  const origins = new Set(present.map(({ lineage }) => lineage.at(-1)));
  // To ask whether two names are one object is fair, if they might be.
  if (isAlwaysTraced(other)) return other.every(({ lineage }) => !origins.has(lineage.at(-1)));
  const isNumeric = (literal: unknown): boolean => ['number', 'bigint', 'boolean'].includes(typeof literal);
  return other.every((atom) => atom.kind === 'computed' || (atom.kind === 'literal' && isNumeric(atom.value)));
}
