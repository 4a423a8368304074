import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { replaceFile } from '@cu/base';
import type { CompileOptions } from '@cu/module';
import { compile, decodeText, fingerprintOf, isSource } from '@cu/module/internal';
import { compileOptionsOf, parse, sourceOptions, UsageError } from './command-line.ts';
import { isDamaged } from './damage.ts';
import { contentsOf, generate, stampIn, stampOf } from './generate.ts';

const buildOptions = {
  ...sourceOptions,
  out: { type: 'string', short: 'o' },
  check: { type: 'boolean' },
  arch: { type: 'string', multiple: true },
  compiler: { type: 'string' },
} as const;

/** What is built does not depend on the machine that builds it. */
const defaultArchitectures = ['compute_75'];

/** `cu build`: writes the TypeScript module of a `.cu` file, or says whether the one that is there is stale. */
export async function build(args: string[]): Promise<boolean> {
  const { file, values } = parse(args, buildOptions, 1);
  if (!isSource(file)) throw new UsageError(`cu build takes a .cu file, and was given ${file}.`);
  const out = values.out ?? file.replace(/cu$/i, 'ts');
  if (!/\.[cm]?ts$/.test(out)) throw new UsageError(`--out needs the name of a TypeScript file, and was given ${out}.`);

  const options: CompileOptions = {
    ...compileOptionsOf(values),
    name: basename(file),
    architectures: values.arch ?? defaultArchitectures,
    compiler: values.compiler as CompileOptions['compiler'],
    onLog: console.error,
  };
  const fingerprint = fingerprintOf('cu build', file, options);
  const stamp = stampOf(fingerprint);
  const existingBytes = existsSync(out) ? readFileSync(out) : Buffer.alloc(0);
  const existing = decodeText(existingBytes);
  const existingStamp = stampIn(existing);

  if (existing !== '' && existingStamp === undefined) {
    return failed(`${out} was not written by cu build, so it is left alone. Choose another name with --out.`);
  }
  if (values.check) {
    if (existing === '') return failed(`${out} does not exist. Run cu build without --check.`);
    if (!fingerprint)
      return failed(`A macro names a header of ${file}, so only a compiler can tell whether ${out} is stale.`);
    if (existingStamp !== stamp) {
      return failed(`${out} is stale: ${file}, a header or an option has changed. Run cu build without --check.`);
    }
    if (isDamaged(existing, stamp)) {
      return failed(`${out} is damaged: it has been cut short or edited. Run cu build without --check.`);
    }
    console.log(`${out} is up to date.`);
    return true;
  }

  const { text, kernelCount } = generate(contentsOf(await compile('cu build', pathToFileURL(file), options)), stamp);
  if (kernelCount === 0) return failed(`${file} has no kernels. For a template, add --instantiate 'name<type>'.`);
  mkdirSync(dirname(out), { recursive: true });
  const bytes = Buffer.from(text);
  if (!bytes.equals(existingBytes)) await replaceFile(out, [bytes]);
  console.log(`${out}: ${kernelCount} kernel${kernelCount === 1 ? '' : 's'}.`);
  return true;
}

function failed(message: string): false {
  console.error(`cu: ${message}`);
  return false;
}
