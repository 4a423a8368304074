import type { Instruction, PtxFunction, Statement, Variable } from '@cu/ptx';
import { namesIn, variableLayout } from '@cu/ptx/internal';
import { alignUp, MAX_LOCAL_BYTES } from '../address-space.ts';
import { isSystemCall } from '../builtins/system-calls.ts';
import { countOf } from '../dim3.ts';
import { invalidPtx } from '../errors.ts';
import type { FrameLayout } from '../runtime/code.ts';
import { type Callable, type Label, type MemoryVariable, type Named, Scope, type Slot } from '../symbols/scope.ts';
import { isSpecialRegister } from './special-registers.ts';

/** On both sides of a local variable, so that running off it is not running into another. */
const LOCAL_GAP_BYTES = 64;

/** An instruction, and the scope in which its names are found. */
export interface Step {
  readonly kind: 'step';
  readonly instruction: Instruction;
  readonly scope: Scope;
}

/** A function whose names have all been found, whose blocks are flattened, and whose frame is laid out. */
export class Routine {
  readonly body: (Step | Label)[] = [];
  /** The body without its labels. */
  readonly steps: readonly Step[];
  readonly scope: Scope;
  readonly frame: FrameLayout;
  /** The size of its `.local` variables. */
  readonly localBytes: number;
  /** Where a call puts operands that are not `.param` variables, 8 bytes to each. */
  readonly spillOffset: number;
  readonly callees = new Set<Callable>();
  readonly sharedVariables = new Set<MemoryVariable>();
  /** The variables of global and constant memory that it declares for itself. */
  readonly globals: MemoryVariable[] = [];
  callsIndirectly = false;
  usesReservedShared = false;
  /** Whether it has an instruction that swizzles shared memory by its addresses. */
  swizzles = false;
  readonly #frameVariables: MemoryVariable[] = [];
  #spillCount = 0;
  #frameBytes = 0;
  #frameAlign = 16;

  /** `checkForm` throws for an instruction that PTX does not have. `paramOffsets` is given for a kernel. */
  constructor(
    readonly declaration: PtxFunction,
    module: Scope,
    readonly checkForm: (instruction: Instruction) => void,
    paramOffsets?: readonly number[],
  ) {
    this.scope = new Scope(module);
    const results = declaration.results.map((result) => this.#declareParam(result));
    const params = declaration.params.map((param, index) => this.#declareParam(param, paramOffsets?.[index]));
    this.#flatten(declaration.body ?? [], new Scope(this.scope));
    this.steps = this.body.filter((each) => each.kind === 'step');
    this.spillOffset = this.#reserve(8 * this.#spillCount, 8);
    const passed = this.#place('param', 0);
    const own = this.#place('local', LOCAL_GAP_BYTES);
    this.localBytes = own.reduce((sum, { byteCount }) => sum + byteCount, 0);
    const variables = [...own, ...(paramOffsets ? [] : params), ...results, ...passed];
    this.frame = { byteCount: this.#frameBytes, align: this.#frameAlign, params, results, variables };
    if (this.localBytes > MAX_LOCAL_BYTES) {
      throw invalidPtx(
        declaration.line,
        `${declaration.name} needs more than ${MAX_LOCAL_BYTES} bytes of local memory`,
      );
    }
  }

  /** The numbers of a directive such as `.maxntid`, if it has that. */
  directive(name: string): number[] | undefined {
    const found = this.declaration.directives.find((each) => each.kind === 'directive' && each.name === name);
    return found?.values.map(Number);
  }

  /** The most threads that a block may have, if a directive says. */
  get maxThreads(): number | undefined {
    const size = this.directive('reqntid') ?? this.directive('maxntid');
    return size && countOf(size);
  }

  #reserve(byteCount: number, align: number): number {
    const offset = alignUp(this.#frameBytes, align);
    this.#frameBytes = offset + byteCount;
    this.#frameAlign = Math.max(this.#frameAlign, align);
    return offset;
  }

  #place(space: Variable['space'], gapBytes: number): Slot[] {
    const variables = this.#frameVariables.filter(({ declaration }) => declaration.space === space);
    const slots = variables.map((variable) => {
      const { byteCount, align } = variable.layout;
      this.#frameBytes += gapBytes;
      variable.address = this.#reserve(byteCount, align);
      return { offset: variable.address, byteCount };
    });
    if (slots.length > 0) this.#frameBytes += gapBytes;
    return slots;
  }

  #declareParam(declaration: Variable, kernelOffset?: number): Slot {
    const layout = variableLayout(declaration);
    const address = kernelOffset ?? this.#reserve(layout.byteCount, layout.align);
    const space = kernelOffset === undefined ? 'local' : 'param';
    const variable: MemoryVariable = { kind: 'variable', declaration, layout, space, address };
    const meaning = declaration.space === 'reg' ? this.#meaningOf(declaration) : variable;
    this.scope.declare(declaration.name, declaration.line, meaning);
    return { offset: address, byteCount: layout.byteCount };
  }

  #meaningOf(declaration: Variable): Named {
    const layout = variableLayout(declaration);
    const { space, type, line, name } = declaration;
    if (space === 'reg') return { kind: 'register', declaration, bits: type === 'pred' ? 1 : 8 * layout.scalarBytes };
    if (space === 'shared') return { kind: 'variable', declaration, layout, space, address: 0 };
    if (space === 'tex') throw invalidPtx(line, `${name} must be declared outside any function`);
    const home = space === 'global' || space === 'const' ? 'global' : 'local';
    const variable: MemoryVariable = { kind: 'variable', declaration, layout, space: home, address: 0 };
    (home === 'global' ? this.globals : this.#frameVariables).push(variable);
    return variable;
  }

  #flatten(statements: readonly Statement[], scope: Scope): void {
    for (const each of statements) {
      if (each.kind === 'variable') scope.declare(each.name, each.line, this.#meaningOf(each));
      else if (each.kind === 'label') scope.declare(each.name, each.line, { kind: 'label', isTarget: false });
      else if ('name' in each) scope.declare(each.name, each.line, each);
    }
    for (const each of statements) {
      if (each.kind === 'instruction') this.#add(each, scope);
      else if (each.kind === 'block') this.#flatten(each.body, new Scope(scope));
      else if (each.kind === 'label') this.body.push(scope.find(each.name) as Label);
      else if ('targets' in each) for (const target of each.targets) this.#use(target, each.line, scope);
    }
  }

  #add(instruction: Instruction, scope: Scope): void {
    const { opcode, operands, guard, line } = instruction;
    this.checkForm(instruction);
    this.swizzles ||= opcode === 'wgmma' || instruction.modifiers.includes('tensor');
    if (guard) this.#use(guard.name, line, scope);
    const callee = opcode === 'call' ? operands.find((operand) => operand.kind === 'name') : undefined;
    if (callee) this.#noteCall(callee.name, instruction, scope);
    for (const operand of operands) {
      if (operand !== callee) for (const name of namesIn(operand)) this.#use(name, line, scope);
    }
    this.body.push({ kind: 'step', instruction, scope });
  }

  #noteCall(name: string, { operands, line }: Instruction, scope: Scope): void {
    const passed = operands.flatMap((operand) => (operand.kind === 'arguments' ? operand.elements : []));
    this.#spillCount = Math.max(this.#spillCount, passed.length);
    const callee = scope.find(name);
    if (callee?.kind !== 'function') {
      this.#use(name, line, scope);
      this.callsIndirectly = true;
    } else if (callee.declaration.body || isSystemCall(name)) this.callees.add(callee);
    else throw invalidPtx(line, `${name} is called, but defined nowhere in the module`);
  }

  #use(name: string, line: number, scope: Scope): void {
    const meaning = scope.find(name);
    if (!meaning && name !== '_' && !isSpecialRegister(name)) throw invalidPtx(line, `${name} is not declared`);
    if (!meaning && name.startsWith('%reserved_smem')) this.usesReservedShared = true;
    if (meaning?.kind === 'label') meaning.isTarget = true;
    if (meaning?.kind === 'function') meaning.addressIsTaken = true;
    if (meaning?.kind === 'variable' && meaning.space === 'shared') this.sharedVariables.add(meaning);
  }
}
