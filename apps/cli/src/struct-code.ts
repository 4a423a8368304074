// What the output of `cu build` has for structs. For a module without any, each part is empty.

import { shareOf } from '@cu/context/internal';
import type { KernelInfo, Module } from '@cu/module';
import { type Declarations, declarationsOf } from '@cu/module/internal';

/** A value as source code. */
export const literal = (value: unknown): string => JSON.stringify(value);

/** The parts of the output for one module. */
export class StructCode {
  /** Lines for the module's imports. */
  readonly imports: string;
  /** The end of the module. */
  readonly code: string;
  /** The end of the declarations that go with JavaScript. */
  readonly declarations: string;
  readonly #params: Declarations['params'];
  readonly #isTypeScript: boolean;

  constructor(module: Module, isTypeScript: boolean) {
    const { source } = shareOf(module);
    const { interfaces, structs, params } = declarationsOf(source);
    this.#params = params;
    this.#isTypeScript = isTypeScript;
    const types = interfaces.map((text) => `\n${text}\n`).join('');
    const values = structs.map(
      ({ key, symbol, type }) =>
        `  ${literal(key)}: code.struct${isTypeScript ? `<${type}>` : ''}(${literal(symbol)}),\n`,
    );
    const members = structs.map(({ key, type }) => `  readonly ${literal(key)}: cu.Struct<${type}>;\n`);
    const table = `\nexport const structs = {\n${values.join('')}}`;

    const code = isTypeScript ? `${types}${table} as const;\n` : `${table};\n`;
    this.code = structs.length > 0 ? code : '';
    this.declarations = structs.length > 0 ? `${types}\nexport declare const structs: {\n${members.join('')}};\n` : '';
    const namesCu = /\bcu\./.test(types) || module.kernels.some((kernel) => this.typeOf(kernel));
    this.imports = isTypeScript && namesCu ? 'import type * as cu from "@cu/module";\n' : '';
  }

  /** The type of a kernel, if it takes objects. */
  typeOf({ symbol, signature }: KernelInfo): string | undefined {
    const types = this.#params.get(symbol) ?? [];
    const objects = signature?.flatMap((type, at) => (types[at] ? `${literal(type)}: ${types[at]}` : [])) ?? [];
    if (objects.length === 0) return undefined;
    return `cu.Kernel<cu.ArgumentsOf<${literal(signature)}, { ${[...new Set(objects)].join('; ')} }>>`;
  }

  /** What gives a kernel's expression that type. */
  castOf(kernel: KernelInfo): string {
    const type = this.#isTypeScript && this.typeOf(kernel);
    return type ? ` as unknown as ${type}` : '';
  }
}
