import type {
  Directive,
  Initializer,
  Instruction,
  Literal,
  ModuleItem,
  Operand,
  Pragma,
  PtxFunction,
  PtxModule,
  SectionData,
  SectionValue,
  SourcePosition,
  Statement,
  Variable,
} from './tree.ts';

/** Writes a tree as PTX, which parses to the same tree but for its line numbers. */
export function print(module: PtxModule): string {
  const { version, target, addressSize, items } = module;
  const lines = [
    `.version ${version.major}.${version.minor}`,
    `.target ${target.join(', ')}`,
    `.address_size ${addressSize}`,
    '',
  ];
  for (const item of items) write(item, '', lines);
  return `${lines.join('\n')}\n`;
}

/** Writes one function, variable or other item of a module. */
export function printItem(item: ModuleItem): string {
  const lines: string[] = [];
  write(item, '', lines);
  return lines.join('\n');
}

type Node = ModuleItem | Statement | SectionData;

function write(node: Node, indent: string, lines: string[]): void {
  const heading = headingOf(node);
  if (heading) lines.push(node.kind === 'label' ? heading : indent + heading);
  if (!('body' in node) || !node.body) return;
  lines.push(`${indent}{`);
  for (const child of node.body) write(child, `${indent}\t`, lines);
  lines.push(`${indent}}`);
}

/** A node without its body. */
function headingOf(node: Node): string {
  switch (node.kind) {
    case 'instruction':
      return instruction(node);
    case 'label':
      return `${node.name}:`;
    case 'variable':
      return `${variable(node)};`;
    case 'block':
      return '';
    case 'entry':
    case 'func':
      return signature(node) + (node.body ? '' : ';');
    case 'callprototype': {
      const { name, results, params, directives } = node;
      return `${words(`${name}: .callprototype`, resultList(results), '_', paramList(params), tuning(directives))};`;
    }
    case 'branchtargets':
    case 'calltargets':
      return `${node.name}: .${node.kind} ${node.targets.join(', ')};`;
    case 'pragma':
      return pragma(node);
    case 'alias':
      return `.alias ${node.name}, ${node.target};`;
    case 'file':
      return [`.file ${node.index} "${node.path}"`, ...node.stamp].join(', ');
    case 'loc': {
      const { inlined } = node;
      const tail = inlined && `, function_name ${sectionValue(inlined.functionName)}, inlined_at ${place(inlined.at)}`;
      return `.loc ${place(node.position)}${tail ?? ''}`;
    }
    case 'section':
      return `.section .${node.name}`;
    case 'data':
      return `.${node.type} ${node.values.map(sectionValue).join(', ')}`;
  }
}

const words = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(' ');
const dotted = (word: string | undefined) => word && `.${word}`;
const aligned = (align: number | undefined) => align !== undefined && `.align ${align}`;
const plus = (offset: bigint) => (offset === 0n ? '' : `+${offset}`);
const place = ({ file, line, column }: SourcePosition) => `${file} ${line} ${column}`;
const pragma = ({ values }: Pragma) => `.pragma ${values.map((value) => `"${value}"`).join(', ')};`;
const paramList = (params: readonly Variable[]) => `(${params.map(variable).join(', ')})`;
const resultList = (results: readonly Variable[]) => results.length > 0 && paramList(results);

function signature({ linkage, kind, attributes, results, name, params, directives }: PtxFunction): string {
  const head = words(dotted(linkage), dotted(kind), attributeList(attributes), resultList(results));
  return words(head, name + paramList(params), tuning(directives));
}

function tuning(directives: readonly (Directive | Pragma)[]): string {
  return directives
    .map((each) => (each.kind === 'pragma' ? pragma(each) : words(`.${each.name}`, each.values.join(', '))))
    .join(' ');
}

function attributeList(attributes: readonly Directive[]): string {
  const list = attributes.map(({ name, values }) => `.${name}${values.length > 0 ? `(${values.join(', ')})` : ''}`);
  return list.length > 0 ? `.attribute(${list.join(', ')})` : '';
}

function variable(node: Variable): string {
  const { pointer, count } = node;
  const dimensions = node.dimensions.map((length) => `[${length ?? ''}]`).join('');
  return words(
    dotted(node.linkage),
    dotted(node.space),
    attributeList(node.attributes),
    aligned(node.align),
    node.vectorLength > 1 && `.v${node.vectorLength}`,
    dotted(node.type),
    pointer && words('.ptr', dotted(pointer.space), aligned(pointer.align)),
    `${node.name}${count === undefined ? '' : `<${count}>`}${dimensions}`,
    node.initializer && `= ${initializer(node.initializer)}`,
  );
}

function initializer(node: Initializer): string {
  if (node.kind === 'list') return `{${node.elements.map(initializer).join(', ')}}`;
  if (node.kind !== 'addressOf') return literal(node);
  const address = (node.generic ? `generic(${node.name})` : node.name) + plus(node.offset);
  if (node.mask === undefined) return address;
  return `${node.mask < 0n ? node.mask : `0x${node.mask.toString(16).toUpperCase()}`}(${address})`;
}

function literal(node: Literal): string {
  if (node.kind === 'integer') return node.value === -(2n ** 63n) ? '(-9223372036854775807-1)' : `${node.value}`;
  const digits = node.bits.toString(16).toUpperCase();
  return node.width === 32 ? `0f${digits.padStart(8, '0')}` : `0d${digits.padStart(16, '0')}`;
}

function sectionValue(node: SectionValue): string {
  if (node.kind === 'integer') return literal(node);
  return node.kind === 'sum' ? node.name + plus(node.offset) : `${node.name}-${node.minus}`;
}

function instruction({ guard, opcode, modifiers, operands }: Instruction): string {
  const condition = guard && `@${guard.negated ? '!' : ''}${guard.name}`;
  return `${words(condition, [opcode, ...modifiers].join('.'), operandList(operands))};`;
}

const operandList = (operands: readonly Operand[]) => operands.map(operand).join(', ');

function operand(node: Operand): string {
  switch (node.kind) {
    case 'integer':
    case 'float':
      return literal(node);
    case 'name':
      return node.name + (dotted(node.component) ?? '');
    case 'sum':
      return `${node.name}+${node.offset}`;
    case 'element':
      return `${node.name}[${operand(node.index)}]`;
    case 'not':
      return `!${operand(node.operand)}`;
    case 'negate':
      return `-${operand(node.operand)}`;
    case 'pair':
      return `${operand(node.first)}|${operand(node.second)}`;
    case 'vector':
      return `{${operandList(node.elements)}}`;
    case 'arguments':
      return `(${operandList(node.elements)})`;
    case 'address': {
      const first = node.base === undefined ? node.offset : node.base + plus(node.offset);
      return `[${[first, ...node.rest.map(operand)].join(', ')}]${node.unified ? '.unified' : ''}`;
    }
  }
}
