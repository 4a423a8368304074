// The syntax tree. Names of types, spaces, modifiers and directives are held without their leading dot.

/** A PTX file. */
export interface PtxModule {
  readonly version: { readonly major: number; readonly minor: number };
  /** The architecture and its options, such as `['sm_80', 'debug']`. */
  readonly target: readonly string[];
  /** 32 where the file does not say. */
  readonly addressSize: 32 | 64;
  readonly items: readonly ModuleItem[];
}

/** What may stand at the top level of a module. */
export type ModuleItem = PtxFunction | Variable | SourceFile | Pragma | Alias | Section;

/** What may stand in a function's body. */
export type Statement = Instruction | Label | Variable | Block | SourceLocation | Pragma | CallPrototype | TargetList;

/** Who else sees a name. */
export type Linkage = 'extern' | 'visible' | 'weak' | 'common';

/** Where a variable lives. */
export type StateSpace = 'reg' | 'param' | 'local' | 'shared' | 'global' | 'const' | 'tex';

/** A kernel (`.entry`) or a device function (`.func`). */
export interface PtxFunction {
  readonly kind: 'entry' | 'func';
  readonly line: number;
  readonly linkage: Linkage | undefined;
  readonly attributes: readonly Directive[];
  readonly name: string;
  readonly results: readonly Variable[];
  readonly params: readonly Variable[];
  /** What stands between the parameters and the body, such as `.maxntid 128, 1, 1` and `.noreturn`. */
  readonly directives: readonly (Directive | Pragma)[];
  /** Absent from a declaration. */
  readonly body: readonly Statement[] | undefined;
}

/** A directive or attribute whose arguments are all numbers. */
export interface Directive {
  readonly kind: 'directive';
  readonly name: string;
  readonly values: readonly bigint[];
}

/** One declared variable, parameter or run of registers. `.reg .b32 a, b;` declares two. */
export interface Variable {
  readonly kind: 'variable';
  readonly line: number;
  readonly linkage: Linkage | undefined;
  readonly space: StateSpace;
  readonly attributes: readonly Directive[];
  readonly align: number | undefined;
  /** 1 for a scalar; 4 for `.v4`. */
  readonly vectorLength: number;
  readonly type: string;
  /** The `.ptr` attribute, which describes what a parameter points to. */
  readonly pointer: { readonly space: StateSpace | undefined; readonly align: number | undefined } | undefined;
  readonly name: string;
  /** `%r<8>` declares `%r0` to `%r7`, and has a count of 8. */
  readonly count: number | undefined;
  /** The lengths of an array; `null` for `[]`. */
  readonly dimensions: readonly (number | null)[];
  readonly initializer: Initializer | undefined;
}

/** A variable's first value. A list may be shorter than its array. */
export type Initializer = Literal | AddressOf | { readonly kind: 'list'; readonly elements: readonly Initializer[] };

/** The address of a variable or function, in an initialiser. */
export interface AddressOf {
  readonly kind: 'addressOf';
  readonly name: string;
  readonly offset: bigint;
  /** Written `generic(name)`. */
  readonly generic: boolean;
  /** Picks one byte of the address, as in `0xFF00(name)`. */
  readonly mask: bigint | undefined;
}

/** A number. Constant expressions are folded as they are parsed. */
export type Literal = IntegerLiteral | FloatLiteral;

/** An integer from -2^63 to 2^64 - 1. */
export interface IntegerLiteral {
  readonly kind: 'integer';
  readonly value: bigint;
}

/** A floating-point number as its IEEE 754 bits, so that a NaN keeps its payload. A decimal has 64. */
export interface FloatLiteral {
  readonly kind: 'float';
  readonly width: 32 | 64;
  readonly bits: bigint;
}

/** `@!p opcode.modifiers operands;` */
export interface Instruction {
  readonly kind: 'instruction';
  readonly line: number;
  readonly guard: { readonly name: string; readonly negated: boolean } | undefined;
  readonly opcode: string;
  /** Types included, in the order written: `['global', 'L2::128B', 'f32']`. */
  readonly modifiers: readonly string[];
  readonly operands: readonly Operand[];
}

/** An operand of an instruction. */
export type Operand =
  | Literal
  /** A register, variable, label or function, or the sink `_`. `%tid.x` has the component `x`. */
  | { readonly kind: 'name'; readonly name: string; readonly component: string | undefined }
  /** `name+8` */
  | { readonly kind: 'sum'; readonly name: string; readonly offset: bigint }
  /** `name[index]` */
  | { readonly kind: 'element'; readonly name: string; readonly index: Operand }
  /** `!p`, and the `-a` of video instructions */
  | { readonly kind: 'not' | 'negate'; readonly operand: Operand }
  /** `d|p` */
  | { readonly kind: 'pair'; readonly first: Operand; readonly second: Operand }
  /** `{a, b}`, and the `(a, b)` of a call */
  | { readonly kind: 'vector' | 'arguments'; readonly elements: readonly Operand[] }
  | Address;

/** `[base+offset]`, `[offset]`, or a texture's `[base, {x, y}]`. */
export interface Address {
  readonly kind: 'address';
  readonly base: string | undefined;
  readonly offset: bigint;
  /** What follows the first comma: a sampler, coordinates. */
  readonly rest: readonly Operand[];
  /** Followed by `.unified`. */
  readonly unified: boolean;
}

/** `name:` */
export interface Label {
  readonly kind: 'label';
  readonly line: number;
  readonly name: string;
}

/** `{ ... }`: a scope for registers, variables and labels. */
export interface Block {
  readonly kind: 'block';
  readonly body: readonly Statement[];
}

/** `name: .callprototype (results) _ (params);` */
export interface CallPrototype {
  readonly kind: 'callprototype';
  readonly line: number;
  readonly name: string;
  readonly results: readonly Variable[];
  readonly params: readonly Variable[];
  readonly directives: readonly (Directive | Pragma)[];
}

/** `name: .branchtargets a, b;` or `name: .calltargets f, g;` */
export interface TargetList {
  readonly kind: 'branchtargets' | 'calltargets';
  readonly line: number;
  readonly name: string;
  readonly targets: readonly string[];
}

/** A place in a source file, which is given by the index of its `.file`. */
export interface SourcePosition {
  readonly file: number;
  readonly line: number;
  readonly column: number;
}

/** `.loc`: where the instructions that follow came from. */
export interface SourceLocation {
  readonly kind: 'loc';
  readonly position: SourcePosition;
  readonly inlined: { readonly functionName: SectionValue; readonly at: SourcePosition } | undefined;
}

/** `.file 1 "a.cu"`. The path is as written, escapes included. */
export interface SourceFile {
  readonly kind: 'file';
  readonly index: number;
  readonly path: string;
  /** The file's timestamp and size, where given. */
  readonly stamp: readonly bigint[];
}

/** `.pragma "nounroll";` */
export interface Pragma {
  readonly kind: 'pragma';
  readonly values: readonly string[];
}

/** `.alias name, target;` */
export interface Alias {
  readonly kind: 'alias';
  readonly line: number;
  readonly name: string;
  readonly target: string;
}

/** `.section .debug_info { ... }` */
export interface Section {
  readonly kind: 'section';
  readonly name: string;
  readonly body: readonly (Label | SectionData)[];
}

/** One line of a section: `.b8 1, 2, 3`. */
export interface SectionData {
  readonly kind: 'data';
  readonly type: string;
  readonly values: readonly SectionValue[];
}

/** A number, `label+offset` or `label-label`. Here a section's name keeps its dot, which tells it from a label. */
export type SectionValue =
  | IntegerLiteral
  | { readonly kind: 'sum'; readonly name: string; readonly offset: bigint }
  | { readonly kind: 'difference'; readonly name: string; readonly minus: string };
