import { existsSync, readFileSync } from 'node:fs';
import { results } from '@cu/base';
import { describe, expect, test } from 'vitest';
import * as constants from '../../src/api/constants.ts';
import { bindingFunctions, type DriverFunction, functions } from '../../src/api/functions.ts';
import { attributeLayout } from '../../src/api/launch-config.ts';
import { layout } from '../../src/api/layout.ts';
import * as c from '../../src/api/params.ts';
import { structs } from '../../src/api/structs.ts';
import { describeUnless, missingCompiler } from '../tools.ts';
import { type Claim, constantClaims, passingClaims, signatureClaim, structClaims, symbolClaim } from './claims.ts';
import { findHeaders, type Header } from './headers.ts';
import { falseClaims } from './verdict.ts';

/** Results that CUDA 12.0 does not have. A header before 13.0 may lack these, and no others. */
const laterResults = [
  'CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER',
  'CUDA_ERROR_CONTAINED',
  'CUDA_ERROR_FUNCTION_NOT_LOADED',
  'CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION',
  'CUDA_ERROR_INVALID_RESOURCE_TYPE',
  'CUDA_ERROR_KEY_ROTATION',
  'CUDA_ERROR_LOSSY_QUERY',
  'CUDA_ERROR_TENSOR_MEMORY_LEAK',
  'CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC',
];

/** Names that later headers map to a symbol which a 12.0 driver lacks. */
const remappedLater = ['cuCtxCreate', 'cuEventElapsedTime', 'cuMemPrefetchAsync'];

/** Shows the declarations of every version of every symbol. */
const allSymbols = ['__CUDA_API_VERSION_INTERNAL'];

const constantsSource = readFileSync(new URL('../../src/api/constants.ts', import.meta.url), 'utf8');

/** The C prefix of a group of constants, with which its doc comment starts. */
function prefixOf(group: string): string {
  const prefix = new RegExp(`\\* \`(\\w+)\\*\`.*\\nexport const ${group} `).exec(constantsSource)?.[1];
  if (!prefix) throw new Error(`The doc comment of ${group} does not start with its C prefix.`);
  return prefix;
}

const versionOf = ({ text }: Header): number => Number(/^#define CUDA_VERSION (\d+)/m.exec(text)?.[1]);

function versionNeeded({ since = '12.0' }: DriverFunction): number {
  const [major, minor] = since.split('.').map(Number);
  return major * 1000 + minor * 10;
}

const headers = findHeaders('cuda.h').filter((header) => versionOf(header) >= 12000);
const missing = missingCompiler ?? (headers.length === 0 ? 'cuda.h of CUDA 12.0 or later' : undefined);

describeUnless(missing, "our declarations beside NVIDIA's cuda.h", () => {
  describe.each(headers.map((header) => [versionOf(header), header] as const))('of version %i', (version, header) => {
    const rows = Object.entries<DriverFunction>({ ...functions, ...bindingFunctions }).filter(
      ([, row]) => versionNeeded(row) <= version && !row.header,
    );
    const signature = (row: DriverFunction): Claim => signatureClaim(row, 'CUresult');

    test('every function is declared, with the same types', () => {
      const claims = rows.map(([, row]) => signature(row));
      expect(falseClaims(header, claims, allSymbols)).toEqual([]);
    });

    // The toolkit has this header in a package of its own.
    const profiler = { path: header.path.replace(/cuda\.h$/, 'cudaProfiler.h'), text: '' };
    test.runIf(existsSync(profiler.path))("the profiler's functions are declared, with the same types", () => {
      const declared = Object.values<DriverFunction>(functions).filter((row) => row.header === 'cudaProfiler.h');
      expect(falseClaims(profiler, declared.map(signature))).toEqual([]);
    });

    test("a launch's attributes have the same layout", () => {
      const { attrs, numAttrs, byteCount, value } = attributeLayout;
      const claims = [
        `offsetof(CUlaunchConfig, attrs) == ${attrs}`,
        `offsetof(CUlaunchConfig, numAttrs) == ${numAttrs}`,
        `sizeof(CUlaunchAttribute) == ${byteCount}`,
        `offsetof(CUlaunchAttribute, value.cooperative) == ${value}`,
        `offsetof(CUlaunchAttribute, value.clusterDim.z) == ${value + 8}`,
      ].map((holds) => ({ about: holds, holds }));
      expect(falseClaims(header, claims)).toEqual([]);
    });

    test('every symbol is the one that C links to', () => {
      const kept = rows.filter(([name]) => version === 12000 || !remappedLater.includes(name));
      const claims = kept.map(([name, row]) => symbolClaim(name, row));
      expect(falseClaims(header, claims)).toEqual([]);
    });

    test('every parameter is passed with the size and class of its C type', () => {
      // cuLaunchKernel is never called: its method goes through cuLaunchKernelEx.
      const claims = rows.filter(([name]) => name !== 'cuLaunchKernel').flatMap(([, row]) => passingClaims(row));
      const resultIsInt = { about: 'CUresult is an int', holds: 'sizeof(CUresult) == sizeof(int)' };
      expect(falseClaims(header, [...claims, resultIsInt])).toEqual([]);
    });

    test('every struct has the same layout', () => {
      const claims = Object.entries(structs).flatMap(([name, layout]) => structClaims(name, layout));
      expect(falseClaims(header, claims)).toEqual([]);
    });

    test('every constant has the same value', () => {
      // These are the values of `FunctionCache`, under names that C does not have.
      const { cacheConfigs: _, ...groups } = constants;
      const claims = Object.entries(groups).flatMap(([name, group]) => constantClaims(group, prefixOf(name)));
      const known = claims.filter(({ about }) => version >= 13000 || !about.startsWith('CU_JIT_SPLIT_COMPILE '));
      expect(falseClaims(header, known)).toEqual([]);
    });

    test('every result has the same value', () => {
      const isDue = (name: string): boolean =>
        version >= 13000 || !laterResults.includes(name) || header.text.includes(name);
      const claims = constantClaims(Object.fromEntries(Object.entries(results).filter(([name]) => isDue(name))));
      expect(falseClaims(header, claims)).toEqual([]);
    });

    test('a wrong signature is caught, among right ones', () => {
      const { cuMemAlloc } = functions;
      const wrong = [
        { ...cuMemAlloc, params: [c.out(c.pointer()), c.uint()] },
        { ...cuMemAlloc, params: [c.out(c.pointer())] },
        { ...cuMemAlloc, symbol: 'cuMemAlloc' },
        { ...cuMemAlloc, symbol: 'cuMemAlloc_v9' },
        { ...functions.cuCtxDestroy, params: [c.stream()] },
      ].map(signature);
      const claims = [signature(cuMemAlloc), ...wrong, signature(functions.cuInit)];
      expect(falseClaims(header, claims, allSymbols)).toEqual(wrong.map(({ about }) => about));
    });

    test('a wrong symbol, passing, layout or value is caught', () => {
      const claims = [
        symbolClaim('cuCtxDestroy', { ...functions.cuCtxDestroy, symbol: 'cuCtxDestroy' }),
        ...passingClaims({ symbol: 'narrow', params: [{ ...c.size(), passing: 'uint' }] }),
        ...passingClaims({ symbol: 'float', params: [{ ...c.float(), passing: 'int' }] }),
        ...passingClaims({ symbol: 'half', params: [{ ...c.out(c.size()), passing: 'uint' }] }),
        ...structClaims('CUmemAccessDesc', layout(16, { 'location.id': [4, 'int'], flags: [4, 'int'] })),
        ...structClaims('CUDA_TEXTURE_DESC', layout(104, { 'borderColor.1': [44, 'int'], flags: [16, 'uint64'] })),
        ...constantClaims({ SCHED_SPIN: 1, SCHED_YIELD: 3, SCHED_NEVER: 0 }, 'CU_CTX_'),
      ];
      expect(falseClaims(header, claims)).toEqual([
        'cuCtxDestroy is cuCtxDestroy',
        'narrow is passed its size_t as unsigned int',
        'float is passed its float as int',
        'half has its size_t * read as uint32_t',
        'CUmemAccessDesc has 16 bytes',
        'CUmemAccessDesc.flags is int at 4',
        'CUDA_TEXTURE_DESC.borderColor[1] is int at 44',
        'CUDA_TEXTURE_DESC.flags is uint64 at 16',
        'CU_CTX_SCHED_YIELD is 3',
        'CU_CTX_SCHED_NEVER is 0',
      ]);
    });
  });
});
