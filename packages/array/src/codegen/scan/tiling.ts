// How the lines of a scan are divided among blocks, warps and lanes. It never depends on the device, so neither do results.

/** The warps of a block. Each also looks back through one level of the tree of tiles. */
export const warpCount = 8;
/** The threads of a block. */
export const blockThreads = 32 * warpCount;

/**
 * The shape of the tile that a block scans. All are powers of two. A lane's number is made of, from its lowest bits
 * up, its column, its position, and, if there are bits left, more lines.
 */
export interface ScanTiling {
  /** How many neighbouring lanes take neighbouring lines. */
  readonly columns: number;
  /** How many lanes share a line. */
  readonly positions: number;
  /** How many elements in a row a lane takes with one load. */
  readonly run: number;
  /** How many times the lanes of a warp do that, each time further along. */
  readonly chunks: number;
  /** How many warps share a line. */
  readonly warps: number;
  /** Whether a line may end within a run. */
  readonly isRagged: boolean;
  /** How many nodes of the tree of tiles make one of the next level, or 0 if a tile holds whole lines. */
  readonly radix: number;
}

/** What a tiling is chosen by. */
export interface Lines {
  readonly length: number;
  /** How many lines lie side by side in memory. */
  readonly adjacent: number;
  /** The longest run that every array can load or store at once. */
  readonly maxRun: number;
  /** The size of a state. */
  readonly wordCount: number;
}

/** The registers in which a thread keeps states. Single loads get half, since each needs an address too. */
const wordsPerThread = 32;
/** The most words in one state for each column, so that those of every warp fit in shared memory, twice. */
const maxWordsAcross = 512;
/** A short line is not spread over more lanes than leaves each this many elements. */
const minElements = 4;
/** Where few lanes share a line, each looks at several nodes. */
const minRadix = 8;

const roundUp = (count: number): number => 2 ** Math.ceil(Math.log2(Math.max(count, 1)));
const roundDown = (count: number): number => 2 ** Math.floor(Math.log2(Math.max(count, 1)));

/** The smallest tile that holds a line, or else the largest. */
export function tilingOf({ length, adjacent, maxRun, wordCount }: Lines): ScanTiling {
  const elements = roundDown((maxRun > 1 ? wordsPerThread : wordsPerThread / 2) / wordCount);
  const needed = (each: number, most: number): number => Math.min(roundUp(length / each), most);
  const columns = Math.min(roundUp(adjacent), 32, roundDown(maxWordsAcross / wordCount));
  const run = needed(1, Math.min(maxRun, elements));
  const positions = needed(Math.max(run, Math.min(minElements, elements)), 32 / columns);
  const chunks = needed(run * positions, elements / run);
  const warps = needed(run * positions * chunks, warpCount);
  const tiles = Math.ceil(length / (run * positions * chunks * warps));
  const radix = tiles === 1 ? 0 : Math.max(positions, minRadix, roundUp((tiles + 1) ** (1 / warpCount)));
  return { columns, positions, run, chunks, warps, isRagged: length % run !== 0, radix };
}

/** How many elements of each of its lines a tile has. */
export function tileLength({ run, positions, chunks, warps }: ScanTiling): number {
  return run * positions * chunks * warps;
}

/** How many lines a tile has. */
export function tileLines({ positions, warps }: ScanTiling): number {
  return blockThreads / (positions * warps);
}
