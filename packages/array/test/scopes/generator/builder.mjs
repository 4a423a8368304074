// The state of a program while it is being written: its open blocks, and the arrays that the next statement may use.

import * as cu from '@cu/array';
import { variablesIn } from '../program.mjs';
import { operations } from '../user-operations.mjs';
import { either, isRounded, smallWholes, storedAs, unknown } from './facts.mjs';
import { broadcast, isSameShape, list, narrowed, sizeOf } from './shapes.mjs';

/**
 * @typedef {object} Value An array of the program.
 * @property {string} text Its variable.
 * @property {number[]} shape
 * @property {string} dtype
 * @property {{ facts: import('./facts.mjs').Facts, capture?: object, isPunned?: boolean }} memory Views share it.
 * @property {object} [scope] The scope that will dispose of it.
 * @property {number} [tolerance] Set if its bits depend on the order of a sum. Such an array is only read.
 * @property {object} [awaited] The graph that must be launched before it has values.
 * @property {boolean} isWritable This and the next two are false where the generator cannot tell.
 * @property {boolean} isContiguous
 * @property {boolean} isAligned
 */

/** Floats are not written to memory that is also seen as bits, since the bits of a NaN may differ between the runs. */
export const canWrite = ({ isWritable, memory, dtype }) => isWritable && !(memory.isPunned && isRounded(dtype));

const resultTypes = new Map();

export class Builder {
  /** @type {Value[]} */
  values = [];
  buffers = [];
  graphs = [];
  pointers = [];
  /** Inputs that are made before all else. */
  prelude = [];
  /** Where the next statement goes: its list, and the innermost `scope`, `capture` and `batch` around it. */
  place = { statements: [], depth: 0, canAwait: true };
  #count = 0;
  #focus;

  /** `style` has the program's usual `shape`, its `dtypes`, its `maxSize`, and its `launchStream` if it uses streams. */
  constructor(random, style) {
    this.random = random;
    this.style = style;
  }

  variable(letter) {
    return `${letter}${++this.#count}`;
  }

  emit(text, more) {
    const statement = { text, ...more };
    this.place.statements.push(statement);
    for (const value of this.#valuesIn(text)) value.isUsed ||= !more?.defines?.includes(value.text);
    return statement;
  }

  /** Calls `fill` with the body of `block` as the place, which `changes` alter. */
  inside(block, changes, fill) {
    const outer = this.place;
    this.place = { ...outer, depth: outer.depth + 1, ...changes, statements: block.body };
    fill();
    this.place = outer;
  }

  /** A value with new memory, which no statement has assigned yet. */
  declare({ shape, dtype, facts = unknown, ...more }) {
    const { scope, capture } = this.place;
    const memory = { facts: storedAs(dtype, facts), capture };
    const layout = { isWritable: true, isContiguous: true, isAligned: true };
    const value = { text: this.variable('v'), shape, dtype, memory, scope, ...layout, ...more };
    this.values.push(value);
    return value;
  }

  /** Assigns an expression to a new variable. */
  define(expression, description) {
    const value = this.declare(description);
    const plain = `${value.text} = input(${list(value.shape)}, '${value.dtype}', ${this.#count});`;
    this.emit(`${value.text} = ${expression};`, { defines: [value.text], simpler: [plain] });
    return value;
  }

  /** Defines an array that may share the memory of `base`. */
  view(base, expression, changes) {
    const { shape, dtype, memory, tolerance, isWritable } = base;
    const layout = { isWritable, isContiguous: false, isAligned: false };
    return this.define(expression, { shape, dtype, memory, tolerance, ...layout, ...changes });
  }

  /** An array of host values, made before the program's scopes or else here. */
  input(shape, dtype = this.dtype()) {
    const kind = this.random.oneOf(['', '', '', isRounded(dtype) ? 'fractions' : '', 'extremes']);
    const facts = kind ? unknown : smallWholes;
    const expression = `input(${list(shape)}, '${dtype}', ${this.#count + 1}${kind && `, '${kind}'`})`;
    return this.anywhere(() => this.define(expression, { shape, dtype, facts }));
  }

  /** Calls `make`, most often with the prelude as the place. */
  anywhere(make) {
    if (this.random.chance(0.2)) return make();
    const here = this.place;
    this.place = { statements: this.prelude };
    const made = make();
    this.place = here;
    return made;
  }

  dtype() {
    return this.random.oneOf(this.style.dtypes);
  }

  /** The arrays that can be read here. */
  readable() {
    return this.values.filter(({ awaited }) => !awaited);
  }

  /** An array with the same bits in both runs that passes `test`, if there is one. */
  find(test = () => true) {
    const all = this.readable().filter((value) => !value.tolerance && test(value));
    const focused = all.filter(({ memory }) => memory === this.#focus);
    return this.random.recent(focused.length > 0 && this.random.chance(0.85) ? focused : all);
  }

  /** Calls `write`, while `find` prefers arrays with the memory of `value`. */
  focusedOn(value, write) {
    const outer = this.#focus;
    this.#focus = value.memory;
    const result = write();
    this.#focus = outer;
    return result;
  }

  any() {
    return this.find() ?? this.input(this.style.shape);
  }

  /** An array that broadcasts with `shape`, or with `mustFit` to it. */
  partner(shape, { mustFit = false, dtype, not } = {}) {
    const suits = (value) => {
      const common = broadcast(shape, value.shape);
      if (!common || value === not || (dtype && value.dtype !== dtype)) return false;
      return mustFit ? isSameShape(common, shape) : sizeOf(common) <= Math.max(this.style.maxSize, sizeOf(shape));
    };
    return (this.random.chance(0.85) && this.find(suits)) || this.input(narrowed(this.random, shape), dtype);
  }

  /** What is known of an operand here. A graph may be launched after any write to memory from outside its capture. */
  factsOf({ memory, dtype, facts }) {
    if (!memory) return facts;
    const { capture } = this.place;
    return storedAs(dtype, capture && memory.capture !== capture ? unknown : memory.facts);
  }

  target(test = () => true) {
    return this.find((value) => canWrite(value) && test(value));
  }

  wrote({ memory, dtype }, facts) {
    memory.facts = either(memory.facts, storedAs(dtype, facts));
  }

  forget(test) {
    this.values = this.values.filter((value) => !test(value));
  }

  /** The source of the arguments of a call, whose options sometimes name a stream. */
  args(positional, options = {}) {
    const canChoose = this.style.launchStream && !this.place.capture;
    const stream = canChoose && this.random.chance(0.25) ? this.random.oneOf(['s1', 's2']) : undefined;
    const given = Object.entries({ stream, ...options }).filter(([, value]) => value !== undefined);
    const entries = given.map(([key, value]) => `${key}: ${value}`);
    const texts = positional.map((each) => each.text ?? each);
    return [...texts, ...(entries.length > 0 ? [`{ ${entries.join(', ')} }`] : [])].join(', ');
  }

  /** The dtypes of an expression's results, or nothing if it is refused. The library is asked, with empty arrays. */
  dtypesOf(expression) {
    const operands = this.#valuesIn(expression);
    const dtypeOf = (name) => operands.find(({ text }) => text === name).dtype;
    const probe = expression.replace(/\bv\d+\b/g, (name) => `cu.empty(0, '${dtypeOf(name)}')`);
    if (!resultTypes.has(probe)) resultTypes.set(probe, evaluateDTypes(probe));
    return resultTypes.get(probe);
  }

  #valuesIn(text) {
    const names = variablesIn(text);
    return this.values.filter((value) => names.includes(value.text));
  }
}

function evaluateDTypes(expression) {
  const evaluate = new Function('cu', 's1', 's2', ...Object.keys(operations), `return ${expression};`);
  try {
    return cu.scope(() =>
      [evaluate(cu, undefined, undefined, ...Object.values(operations))].flat().map(({ dtype }) => dtype),
    );
  } catch (error) {
    if (error.code === 'CU_WRONG_DTYPE' || error.code === 'CU_INVALID_ARGUMENT') return undefined;
    throw error;
  }
}
