import { getOrInsert } from '../../util/collections.ts';
import type { Code, FrameLayout, Piece } from '../runtime/code.ts';
import { type Body, makePiece, makeSweep } from './functions.ts';

/** V8 does not optimise a very long function, so a long routine is cut into pieces of this many instructions. */
const PIECE_LENGTH = 200;

/** For the same reason, a piece takes compact forms of code in place of quick ones once it has this many characters. */
const ROOMY_CHARACTERS = 16_000;

/** One word of one register. */
interface Word {
  /** The last basic block in which it was surely written. */
  writtenIn: number;
  /** Its index in the frame, once some basic block is known to read a value from before itself. */
  slot: number | undefined;
}

/**
 * Writes the JavaScript of one routine. Each piece is a `switch` on `pc` in a loop, and each `case` starts a basic block,
 * which is entered only at its top. A register whose every read follows a write in the same basic block, as most do, is
 * a JavaScript variable; any other lives in the frame. So a thread can stop between two blocks with nothing to save.
 *
 * In the code, `t` is the thread, `f` its frame and `n` its count of instructions. `T` is the thread on a path that is
 * seldom taken. No text from the PTX is ever part of it: registers and labels are numbered, and all else is passed
 * in by `bind`.
 */
export class Writer {
  /** The lines of each piece. Until `finish`, `$1` stands for a word, `#1` for a label and `@1` for a uniform. */
  readonly #pieces: string[][] = [];
  #lines: string[] = [];
  readonly #bound = new Map<unknown, string>();
  readonly #uniformIds = new Map<string, number>();
  readonly #wordIds = new Map<object, number[]>();
  readonly #words: Word[] = [];
  readonly #labelIds = new Map<object, number>();
  readonly #pcOfLabel: number[] = [];
  readonly #pieceOfPc: number[] = [];
  readonly #lineOfPc: number[] = [];
  #slotCount = 0;
  #pieceLength = 0;
  #pieceCharacters = 0;
  #blockLength = 0;
  #temporaries = 0;
  #written: Word[] = [];

  constructor() {
    this.#startPiece();
  }

  /** Adds a statement. */
  emit(statement: string): void {
    this.#lines.push(statement);
    this.#pieceCharacters += statement.length;
  }

  /** Whether the piece has room for code that is written out to save a call. */
  get hasRoom(): boolean {
    return this.#pieceCharacters < ROOMY_CHARACTERS;
  }

  /** The name by which the code knows an object or a function. */
  bind(value: unknown): string {
    return getOrInsert(this.#bound, value, () => `k${this.#bound.size}`);
  }

  /** Evaluates an expression now, into a variable that is good until the instruction or the basic block ends. */
  temporary(expression: string): string {
    const name = `v${this.#temporaries++}`;
    this.emit(`var ${name}=${expression};`);
    return name;
  }

  /** Like `temporary`, for a variable that later code sets. */
  variable(): string {
    const name = `v${this.#temporaries++}`;
    this.emit(`var ${name};`);
    return name;
  }

  /** Marks an expression of `t` that is the same for all the threads of a warp, and cannot change while they run. */
  uniform(expression: string): string {
    return `@${getOrInsert(this.#uniformIds, expression, () => this.#uniformIds.size)}`;
  }

  /** An expression for a word of a register. */
  read(register: object, index: number): string {
    const id = this.#wordId(register, index);
    const word = this.#words[id] as Word;
    if (word.writtenIn !== this.#pieceOfPc.length) word.slot ??= this.#slotCount++;
    return `$${id}`;
  }

  /** Keeps a word of a register in the frame, for a unit that reads or writes it there, and gives its index. */
  slotOf(register: object, index: number): number {
    const word = this.#words[this.#wordId(register, index)] as Word;
    word.slot ??= this.#slotCount++;
    return word.slot;
  }

  /** Sets a word of a register. */
  write(register: object, index: number, expression: string): void {
    const id = this.#wordId(register, index);
    this.#written.push(this.#words[id] as Word);
    this.emit(`$${id}=${expression};`);
  }

  /** Adds the code of one instruction, which runs only if `guard` gives an expression that is true. */
  instruction(line: number, guard: (() => string) | undefined, emitBody: () => void): void {
    if (this.#pieceLength++ >= PIECE_LENGTH) this.#startPiece();
    while (this.#lineOfPc.length < this.#pieceOfPc.length) this.#lineOfPc.push(line);
    this.#blockLength++;
    this.#temporaries = 0;
    this.#written = [];
    const basicBlock = this.#pieceOfPc.length;
    if (!guard) {
      emitBody();
      for (const word of this.#written) word.writtenIn = this.#pieceOfPc.length;
      return;
    }
    const condition = guard();
    const end = {};
    const count = this.#blockLength;
    const opening = this.#lines.push(`if(${condition}){`) - 1;
    emitBody();
    if (this.#pieceOfPc.length === basicBlock) this.emit('}');
    else {
      // A `case` cannot stand inside an `if`.
      this.#lines[opening] = `if(!(${condition})){n+=${count};pc=${this.pcOf(end)};continue}`;
      this.place(end);
    }
  }

  /** An expression for how many instructions the thread has run in this turn. */
  get count(): string {
    return `n+${this.#blockLength}`;
  }

  /** Counts the instruction as this many more. */
  charge(instructions: number): void {
    this.emit(`n+=${instructions};`);
  }

  /** An expression for the `pc` of a label. */
  pcOf(label: object): string {
    return `#${getOrInsert(this.#labelIds, label, () => this.#labelIds.size)}`;
  }

  /** Starts a basic block at a label. */
  place(label: object): void {
    if (this.#blockLength > 0) this.emit(`n=${this.count};`);
    this.emit(`case ${this.pcOf(label)}:`);
    this.#pcOfLabel[this.#labelIds.get(label) as number] = this.#pieceOfPc.push(this.#pieces.length - 1) - 1;
    this.#blockLength = 0;
    this.#written = [];
  }

  /** Goes to the `pc` that an expression gives. */
  jump(pc: string): void {
    this.emit(`n=${this.count};pc=${pc};continue;`);
  }

  /** Runs a statement and returns to the scheduler, for good. */
  stop(statement: string): void {
    this.emit(`${statement}n=${this.count};break turn;`);
  }

  /** Ends the thread. */
  exit(): void {
    this.emit(`n=${this.count};break exit;`);
  }

  /** Runs a statement and returns to the scheduler. The thread resumes with what is emitted next. */
  suspend(statement: string): void {
    const resume = {};
    this.stop(`f.pc=${this.pcOf(resume)};${statement}`);
    this.place(resume);
  }

  /** Compiles what has been written. `isWhole` says that it is a kernel which calls nothing. */
  finish(frame: FrameLayout, isWhole: boolean): Code {
    const bodies = this.#pieces.map((lines) => this.#resolve(lines.join('\n')));
    const bound = [...this.#bound.keys()];
    const common = { lines: this.#lineOfPc, wordCount: this.#slotCount, frame };
    if (isWhole && bodies.length === 1) return { ...common, pieces: [], sweep: makeSweep(bodies[0] as Body, bound) };
    const pieces = bodies.map((body) => makePiece(body, bound));
    return { ...common, pieces: this.#pieceOfPc.map((index) => pieces[index] as Piece) };
  }

  #startPiece(): void {
    const start = {};
    if (this.#pieces.length > 0) this.jump(this.pcOf(start));
    this.#lines = [];
    this.#pieces.push(this.#lines);
    this.#pieceLength = 0;
    this.#pieceCharacters = 0;
    this.#blockLength = 0;
    this.place(start);
  }

  #wordId(register: object, index: number): number {
    const ids = getOrInsert(this.#wordIds, register, () => []);
    ids[index] ??= this.#words.push({ writtenIn: 0, slot: undefined }) - 1;
    return ids[index];
  }

  #resolve(text: string): Body {
    const variables = new Set<string>();
    const cases = text.replace(/([$#])(\d+)/g, (_, sigil: string, id: string) => {
      if (sigil === '#') return `${this.#pcOfLabel[Number(id)]}`;
      const { slot } = this.#words[Number(id)] as Word;
      variables.add(slot === undefined ? `r${id}` : 'w=f.words');
      return slot === undefined ? `r${id}` : `w[${slot}]`;
    });
    return { cases, variables: [...variables], uniforms: [...this.#uniformIds.keys()] };
  }
}
