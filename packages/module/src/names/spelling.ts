// C++ lets one type be written in many ways. Here each becomes the one that the demangler gives, without its spaces.

const long64 = process.platform === 'win32' ? 'long long' : 'long';

const typedefs = new Map(
  Object.entries({
    int8_t: 'signed char',
    uint8_t: 'unsigned char',
    int16_t: 'short',
    uint16_t: 'unsigned short',
    int32_t: 'int',
    uint32_t: 'unsigned int',
    int64_t: long64,
    uint64_t: `unsigned ${long64}`,
    ptrdiff_t: long64,
    size_t: `unsigned ${long64}`,
    intptr_t: long64,
    uintptr_t: `unsigned ${long64}`,
    half: '__half',
    half2: '__half2',
    nv_bfloat16: '__nv_bfloat16',
    nv_bfloat162: '__nv_bfloat162',
    cuComplex: 'float2',
    cuFloatComplex: 'float2',
    cuDoubleComplex: 'double2',
  }),
);

const noise =
  /\b(?:struct|class|union|enum|__restrict__|__restrict|restrict)\b|\bstd\s*::\s*(?=(?:u?int\w+|size|ptrdiff)_t\b)/g;
const integerWords = /\b(?:unsigned|signed|long|short|int|char)\b(?: (?:unsigned|signed|long|short|int|char)\b)*/g;

/** One spelling for all the ways to write a name or a type. */
export function spelling(written: string): string {
  const tokens = written.replace(noise, ' ').match(/[\w$]+|::|\S/g) ?? [];
  return withQualifiersAfter(tokens.map((token) => typedefs.get(token) ?? token))
    .join(' ')
    .replace(integerWords, integerName)
    .replace(/ (?![\w$])|(?<![\w$]) /g, '')
    .replace(/(?<![\w$>)])::/g, '');
}

/** Turns `const T` into `T const`. */
function withQualifiersAfter(tokens: readonly string[]): string[] {
  const moved: string[] = [];
  // The qualifiers that wait for the end of their type, at each depth of template arguments.
  const waiting: string[][] = [[]];
  const flush = (): void => {
    for (const qualifier of new Set(waiting.at(-1)?.splice(0).sort())) moved.push(qualifier);
  };
  for (const token of tokens) {
    if (token === 'const' || token === 'volatile') {
      waiting.at(-1)?.push(token);
      continue;
    }
    if ('*&,>()['.includes(token)) flush();
    if (token === '<') waiting.push([]);
    if (token === '>' && waiting.length > 1) waiting.pop();
    moved.push(token);
  }
  flush();
  return moved;
}

function integerName(run: string): string {
  const words = run.split(' ');
  const size = words.filter((word) => word === 'char' || word === 'short' || word === 'long').join(' ') || 'int';
  if (words.includes('unsigned')) return `unsigned ${size}`;
  return size === 'char' && words.includes('signed') ? 'signed char' : size;
}
