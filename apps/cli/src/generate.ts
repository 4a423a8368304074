// The text of the module that `cu build` writes. All that comes from the user goes into it as string literals.

import { deflateSync, inflateSync } from 'node:zlib';
import { type ImageOptions, type KernelInfo, Module } from '@cu/module';
import { packLayouts, type Source } from '@cu/module/internal';
import { literal, StructCode } from './struct-code.ts';

/** Raise it whenever the output changes its shape, so that older output counts as stale. */
const format = 1;

const inComment = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ').replaceAll('*/', '* /');

/** What output records of its inputs. */
export function stampOf(fingerprint: string | undefined): string {
  return `${format}-${fingerprint ?? 'unknown'}`;
}

/** The stamp in a file's text, if `cu build` wrote it. */
export function stampIn(text: string): string | undefined {
  return /^\/\/ cu build inputs: (\S+)/m.exec(text)?.[1];
}

/** What output embeds. The rest of its text follows from this. */
export interface Contents extends Required<Omit<ImageOptions, 'layouts'>>, Pick<ImageOptions, 'layouts'> {
  /** Each is deflated, and in base64. */
  readonly images: readonly string[];
}

/** What the output of a build embeds. */
export function contentsOf({ name, images, mangled, aliases, layouts }: Source): Contents {
  return {
    images: images.map(({ bytes }) => deflateSync(bytes).toString('base64')),
    name,
    mangled: Object.fromEntries(mangled),
    aliases: Object.fromEntries(aliases),
    layouts: layouts && packLayouts(layouts),
  };
}

/** What a module is written in. */
export type Language = 'ts' | 'js';

/** The text of a module, and after it that of its declarations if it is JavaScript. */
export function generate(
  contents: Contents,
  stamp: string,
  language: Language,
): { texts: string[]; kernelCount: number } {
  const { images, name, mangled, aliases, layouts } = contents;
  const inflated = images.map((image) => inflateSync(Buffer.from(image, 'base64')));
  const module = Module.fromImages(inflated, { name, mangled, aliases, layouts });
  const { kernels } = module;
  const structs = new StructCode(module, language === 'ts');
  const members = (member: (property: string, kernel: KernelInfo) => string): string =>
    kernels
      .map((kernel) => {
        const key = keyOf(kernel, kernels, aliases);
        // In an object literal, only a computed `__proto__` is a property.
        const property = key === '__proto__' ? `[${literal(key)}]` : literal(key);
        return `  /** ${inComment(kernel.declaration)} */\n  ${member(property, kernel)}`;
      })
      .sort()
      .join('\n');

  const heading = `// Generated from ${inComment(name)} by \`cu build\`. Do not edit.
// cu build inputs: ${stamp}`;

  const code = `${heading}

import { Buffer } from "node:buffer";
import { inflateSync } from "node:zlib";
import { Module } from "@cu/module";
${structs.imports}
const images = [
${images.map((image) => `  ${literal(image)},`).join('\n')}
];

const code = Module.fromImages(
  images.map((image) => inflateSync(Buffer.from(image, "base64"))),
  ${literal({ name, mangled, aliases, layouts })},
);

export { code as module };

export const kernels = {
${members((property, kernel) => `${property}: ${expressionOf(kernel)}${structs.castOf(kernel)},`)}
}${language === 'ts' ? ' as const' : ''};
${structs.code}`;

  const declarations = `${heading}

import type * as cu from "@cu/module";

declare const code: cu.Module;

export { code as module };

export declare const kernels: {
${members((property, kernel) => `readonly ${property}: ${structs.typeOf(kernel) ?? typeOf(kernel)};`)}
};
${structs.declarations}`;
  return { texts: language === 'ts' ? [code] : [code, declarations], kernelCount: kernels.length };
}

function expressionOf({ symbol, signature }: KernelInfo): string {
  return `code.kernel(${(signature ? [symbol, signature] : [symbol]).map(literal).join(', ')})`;
}

/** The type that TypeScript gives `expressionOf`. */
function typeOf({ signature }: KernelInfo): string {
  return signature ? `cu.Kernel<cu.ArgumentsOf<${literal(signature)}>>` : 'cu.Kernel';
}

/** An instance is called what `--instantiate` called it, and an overload by its whole declaration. */
function keyOf(kernel: KernelInfo, all: readonly KernelInfo[], aliases: Record<string, string>): string {
  const [alias] = Object.entries(aliases).find(([, symbol]) => symbol === kernel.symbol) ?? [];
  const isOverloaded = all.some((other) => other !== kernel && other.name === kernel.name);
  return alias ?? (isOverloaded ? kernel.declaration : kernel.name);
}
