import { Module } from '@cu/module';
import { isSource } from '@cu/module/internal';
import { compileOptionsOf, parse, sourceOptions, UsageError } from './command-line.ts';

/** `cu inspect`: lists a file's images and kernels. */
export async function inspect(args: string[]): Promise<boolean> {
  const { file, values } = parse(args, { ...sourceOptions, json: { type: 'boolean' } }, 1);
  const stray = Object.keys(sourceOptions).find((option) => option in values);
  if (stray && !isSource(file)) throw new UsageError(`--${stray} is for a .cu file, and ${file} is compiled already.`);

  const { images, kernels } = Module.fromFile(file, isSource(file) ? compileOptionsOf(values) : undefined);
  const lines = [
    `${file}: ${images.map(({ kind, architecture }) => `${kind === 'ptx' ? 'PTX' : kind} for ${architecture}`).join(', ')}`,
    ...kernels.flatMap(({ declaration, name, symbol }) => [
      `  ${declaration}`,
      ...(symbol === name ? [] : [`      ${symbol}`]),
    ]),
    ...(kernels.length === 0 ? ['  It has no kernels. A template is compiled only where it is instantiated.'] : []),
  ];
  console.log(values.json ? JSON.stringify({ images, kernels }, null, 2) : lines.join('\n'));
  return true;
}
