import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { jobFor, type Measured, median } from './job.ts';

const usage = `Usage: node dist/bench/main.js [options]

Has transformers save a model of Llama-3.2-1B's shape with random weights, compares logits, and times us beside PyTorch.
It needs Python with torch, transformers and safetensors, 2.5 GB for temporary files, and no network.

  --compile        also time torch.compile, which compiles the whole model first
  --profile        also print where the device's time goes, in one token and in the prompt
  --tiny           a tiny model, with PyTorch on the CPU; for us too, use node --import @cu/sim/register
  --python PATH    the interpreter (python3)
  -h, --help       print this`;

/** How many times the error of transformers' own bfloat16 logits another's may be. */
const maxErrorRatio = 2;

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      compile: { type: 'boolean' },
      profile: { type: 'boolean' },
      tiny: { type: 'boolean', default: false },
      python: { type: 'string', default: 'python3' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return console.log(usage);
  const folder = mkdtempSync(join(tmpdir(), 'cu-llama-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.on('SIGINT', () => process.exit(130));
  const job = jobFor(folder, values.tiny);
  const commands = {
    cu: [process.execPath, ...process.execArgv, pathOf('ours.js')],
    PyTorch: [values.python, pathOf('../../peers/pytorch.py')],
  };

  /** Runs a task in a new process, and gives its result and the time until that was printed. */
  async function run<T>(side: keyof typeof commands, task: string, env = {}): Promise<{ result: T; ms: number }> {
    const [command, ...args] = commands[side];
    const startMs = performance.now();
    const child = spawn(command as string, [...args, task, JSON.stringify(job)], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { ...process.env, HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_PROGRESS_BARS: '1', ...env },
    });
    let answer: { ms: number; result: T } | undefined;
    createInterface(child.stdout).on('line', (line) => {
      if (line.startsWith('result ')) answer = { ms: performance.now() - startMs, result: JSON.parse(line.slice(7)) };
    });
    const [code, signal] = await once(child, 'close');
    if (!answer || code !== 0) throw new Error(`${side} failed at "${task}" (${signal ?? `exit code ${code}`}).`);
    const times = Object.entries(answer.result ?? {}).filter(([key]) => key.endsWith('Ms'));
    const details = times.map(([key, ms]) => `, ${key} ${(ms as number).toFixed(2)}`).join('');
    console.error(`${side}: ${task} took ${(answer.ms / 1000).toFixed(1)} s${details}`);
    return answer;
  }

  const reference = (await run<Record<'float32' | 'bfloat16', number[][]>>('PyTorch', 'save')).result;
  const errorLimit = maxErrorRatio * relativeError(reference.bfloat16, reference.float32);
  const compareLogits = (name: string, { logits }: Measured): void => {
    const error = relativeError(logits, reference.float32);
    if (!(error <= errorLimit)) process.exitCode = 1;
    console.log(`Error of ${name}'s logits against transformers in float32: ${verdict(error, errorLimit)}`);
  };
  const compareTimes = (work: string, ourMs: number, peer: string, peerMs: number, limit: number): void => {
    const times = `cu ${ourMs.toFixed(2)} ms, ${peer} ${peerMs.toFixed(2)} ms`;
    console.log(`${work.padEnd(31)}${times.padEnd(40)} ratio ${verdict(ourMs / peerMs, limit)}`);
  };

  // They take turns, since a host that others share is slower at some times than at others.
  const measured: Record<keyof typeof commands, Measured[]> = { cu: [], PyTorch: [] };
  for (let turn = 0; turn < job.processes; turn++) {
    for (const side of ['cu', 'PyTorch'] as const) measured[side].push((await run<Measured>(side, 'measure')).result);
  }
  const [ours, theirs] = [medianOf(measured.cu), medianOf(measured.PyTorch)];
  // The caches of compiled code start empty, and our first process fills them.
  const caches = { CUDA_CACHE_DISABLE: '0', CUDA_CACHE_PATH: join(folder, 'driver'), CU_CACHE_DIR: join(folder, 'cu') };
  const ourCold = await run('cu', 'first-token', caches);
  const ourSecond = await run('cu', 'first-token', caches);
  const theirCold = await run('PyTorch', 'first-token', caches);
  compareLogits('cu', ours);
  compareLogits('PyTorch', theirs);
  compareTimes('A token in a graph', ours.graphMs, 'PyTorch', theirs.graphMs, 0.5);
  compareTimes('A token with no graph', ours.eagerMs, 'PyTorch', theirs.eagerMs, 0.5);
  compareTimes(`A prompt of ${job.prompt.length} tokens`, ours.promptMs, 'PyTorch', theirs.promptMs, 0.8);
  compareTimes("A cold process's first token", ourCold.ms, 'PyTorch', theirCold.ms, 1);
  compareTimes('The same, with kernels cached', ourSecond.ms, 'PyTorch', theirCold.ms, 1);
  if (values.profile) console.log(`\n${(await run('cu', 'profiles')).result}\n`);
  if (values.compile) {
    const compiled = (await run<Measured>('PyTorch', 'compiled')).result;
    compareLogits('torch.compile', compiled);
    compareTimes('A token in a graph', ours.graphMs, 'torch.compile', compiled.graphMs, 1);
  }
}

/** The median of each time, with the first logits. */
function medianOf(all: readonly Measured[]): Measured {
  const of = (key: 'graphMs' | 'eagerMs' | 'promptMs'): number => median(all.map((each) => each[key]));
  return { ...(all[0] as Measured), graphMs: of('graphMs'), eagerMs: of('eagerMs'), promptMs: of('promptMs') };
}

/** The norm of the difference over that of the expected row, for the worst row. */
function relativeError(rows: number[][], expected: number[][]): number {
  const norm = (row: number[]): number => Math.sqrt(row.reduce((sum, value) => sum + value ** 2, 0));
  return Math.max(...expected.map((row, at) => norm(row.map((x, i) => x - (rows[at]?.[i] as number))) / norm(row)));
}

function verdict(value: number, limit: number): string {
  return `${value.toPrecision(3)} (limit ${limit.toPrecision(3)})${value <= limit ? '' : ' MISSED'}`;
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
