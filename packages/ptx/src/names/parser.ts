// The names and types of the Itanium C++ ABI's mangling, which CUDA uses for device code on every platform.

import { binaryOperators, builtinTypes, otherOperators, standardNames, unaryOperators } from './codes.ts';
import { Cursor } from './cursor.ts';
import { expression, literal } from './expressions.ts';
import { type Entity, type Node, name, text, Unreadable } from './tree.ts';

interface Named {
  readonly node: Node;
  /** Those of its last component. */
  readonly templateArgs?: readonly Node[] | undefined;
  readonly qualifiers?: string;
  /** Constructors, destructors and conversions have no result type, even as templates. */
  readonly lacksResult?: boolean;
}

const pointerSigns = { P: '*', R: '&', O: '&&' } as const;

/** Reads one mangled name. */
export class Parser extends Cursor {
  /** What `S_`, `S0_` and so on refer to. */
  readonly #seen: Node[] = [];
  /** The class that a constructor would be named after. */
  #lastIdentifier = '';

  /** Reads what follows `_Z`. */
  entity(): Entity {
    const { node, templateArgs, qualifiers = '', lacksResult } = this.#name();
    const isOver = (): boolean => this.peek() === '' || this.peek() === 'E';
    const isFunction = !isOver();
    const result = isFunction && templateArgs && !lacksResult ? this.type() : undefined;
    const params = isFunction ? this.#params(isOver) : undefined;
    return { kind: 'entity', name: node, templateArgs, result, params, qualifiers };
  }

  /** Reads only the name of what follows `_Z`. */
  nameAlone(): Entity {
    const { node, templateArgs } = this.#name();
    return { kind: 'entity', name: node, templateArgs, result: undefined, params: undefined, qualifiers: '' };
  }

  type(): Node {
    const builtin = builtinTypes.get(this.match(/[a-tv-z]|D[hisuacn]|DF\d+[_b]/y));
    if (builtin) return text(builtin);
    if (this.peek() !== 'S' || this.peek(2) === 'St') return this.#remember(this.nested(() => this.#newType()));
    const known = this.#substitution();
    return this.peek() === 'I' ? this.#remember(this.withArgs(known)) : known;
  }

  /** `node` with the template arguments that follow it, if any do. */
  withArgs(node: Node): Node {
    if (!this.skip('I')) return node;
    const outer = this.#lastIdentifier;
    const args = this.list(() => this.#templateArg());
    this.#lastIdentifier = outer;
    return { kind: 'template', name: node, args };
  }

  /** One component of a name. */
  component(): Node {
    let node = this.#untagged();
    while (this.skip('B')) node = name(node, `[abi:${this.identifier()}]`);
    return node;
  }

  #untagged(): Node {
    if (this.skip('Ut')) return name(`{unnamed type#${this.index() + 1}}`);
    if (this.skip('Ul'))
      return { kind: 'lambda', params: this.#params(() => this.skip('E')), number: this.index() + 1 };
    if (this.match(/C[1-5]/y)) return name(this.#lastIdentifier);
    if (this.match(/D[0-5]/y)) return name(`~${this.#lastIdentifier}`);
    if (this.skip('cv')) return name('operator ', this.type());
    const code = this.match(/[a-z][a-zA-Z]/y);
    const operator = binaryOperators.get(code) ?? unaryOperators.get(code) ?? otherOperators.get(code);
    if (operator) return name(`operator${operator}`);
    if (code) throw new Unreadable();
    this.skip('L');
    this.#lastIdentifier = this.identifier();
    return name(this.#lastIdentifier.startsWith('_GLOBAL__N') ? '(anonymous namespace)' : this.#lastIdentifier);
  }

  #name(): Named {
    if (this.skip('N')) return this.#nestedName();
    if (this.skip('Z')) return this.nested(() => this.#localName());
    const isStandard = this.skip('St');
    const isKnown = !isStandard && this.peek() === 'S';
    const base = isKnown ? this.#substitution() : name(isStandard ? 'std::' : '', this.component());
    if (this.peek() !== 'I') return { node: base };
    const node = this.withArgs(isKnown ? base : this.#remember(base));
    return { node, templateArgs: argsOf(node) };
  }

  #nestedName(): Named {
    const qualifiers = this.#qualifiers() + this.#referenceQualifier();
    const isKnown = this.peek() === 'S';
    let node = this.#firstPrefix();
    let lacksResult = false;
    for (let isNew = !isKnown; !this.skip('E'); isNew = true) {
      if (isNew) this.#remember(node);
      // The mark of a lambda in a member's initialiser, which prints as nothing.
      this.skip('M');
      if (this.peek() === 'I') node = this.withArgs(node);
      else {
        lacksResult = /^(C\d|D\d|cv)/.test(this.peek(2));
        node = name(node, '::', this.component());
      }
    }
    return { node, templateArgs: argsOf(node), qualifiers, lacksResult };
  }

  #firstPrefix(): Node {
    if (this.skip('St')) return name('std');
    if (this.peek() === 'S') return this.#substitution();
    if (this.skip('T')) return { kind: 'parameter', index: this.index() };
    return this.match(/D[tT]/y) ? this.#decltype() : this.component();
  }

  #localName(): Named {
    const owner: Entity = { ...this.entity(), result: undefined };
    this.expect('E');
    const scope = this.skip('d') ? `::{default arg#${this.index() + 1}}::` : '::';
    const local = this.#name();
    // Tells apart the things of one name in a function, and prints as nothing.
    this.match(/__\d+_|_\d/y);
    return { ...local, node: name(owner, scope, local.node) };
  }

  #newType(): Node {
    const qualifiers = this.#qualifiers();
    const noexcept = this.skip('Do') ? ' noexcept' : '';
    if (this.skip('F')) return this.#functionType(qualifiers, noexcept);
    if (qualifiers) return { kind: 'qualified', inner: this.type(), qualifiers };

    const code = this.match(/[PROAMTu]|D[ptTv]/y);
    switch (code) {
      case 'P':
      case 'R':
      case 'O':
        return { kind: 'pointer', inner: this.type(), sign: pointerSigns[code] };
      case 'A':
      case 'Dv': {
        const length = this.match(/\d+/y) || (this.peek() === '_' ? '' : expression(this));
        this.expect('_');
        return code === 'A'
          ? { kind: 'array', length, inner: this.type() }
          : text(this.type(), ' __vector(', length, ')');
      }
      case 'M':
        return { kind: 'member', owner: this.type(), inner: this.type() };
      case 'T': {
        const parameter: Node = { kind: 'parameter', index: this.index() };
        return this.peek() === 'I' ? this.withArgs(this.#remember(parameter)) : parameter;
      }
      case 'u':
        return text(this.identifier());
      case 'Dp':
        return { kind: 'expansion', inner: this.type() };
      case 'Dt':
      case 'DT':
        return this.#decltype();
      default:
        if (!/[\dNZSUL]/.test(this.peek())) throw new Unreadable();
        return this.#name().node;
    }
  }

  #functionType(qualifiers: string, noexcept: string): Node {
    this.skip('Y');
    const inner = this.type();
    const params = this.#params(() => /^[RO]?E/.test(this.peek(2)));
    const reference = this.#referenceQualifier();
    this.expect('E');
    return { kind: 'function', inner, params, qualifiers: qualifiers + reference + noexcept };
  }

  #params(isOver: () => boolean): Node[] {
    const params: Node[] = [];
    const isVoid = this.skip('v');
    while (!isOver()) params.push(this.type());
    if (isVoid !== (params.length === 0)) throw new Unreadable();
    return params;
  }

  #templateArg(): Node {
    return this.nested(() => {
      if (this.skip('L')) return literal(this);
      if (this.match(/[JI]/y)) return { kind: 'pack', items: this.list(() => this.#templateArg()) };
      if (!this.skip('X')) return this.type();
      const value = expression(this);
      this.expect('E');
      return value;
    });
  }

  #decltype(): Node {
    const value = expression(this);
    this.expect('E');
    return text('decltype (', value, ')');
  }

  #qualifiers(): string {
    const [isRestrict, isVolatile, isConst] = [this.skip('r'), this.skip('V'), this.skip('K')];
    return `${isConst ? ' const' : ''}${isVolatile ? ' volatile' : ''}${isRestrict ? ' restrict' : ''}`;
  }

  #referenceQualifier(): string {
    if (this.skip('R')) return ' &';
    return this.skip('O') ? ' &&' : '';
  }

  #substitution(): Node {
    this.expect('S');
    const standard = standardNames.get(this.match(/[absiod]/y));
    if (standard) this.#lastIdentifier = standard.replace(/^std::|<.*/g, '');
    const node = standard ? name(standard) : this.#seen[this.index(36)];
    if (!node) throw new Unreadable();
    return node;
  }

  #remember(node: Node): Node {
    this.#seen.push(node);
    return node;
  }
}

function argsOf(node: Node): readonly Node[] | undefined {
  return node.kind === 'template' ? node.args : undefined;
}
