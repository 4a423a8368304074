// The nightly run on a GPU. It needs only a finished build, so it also runs in the bundle.

import { spawn } from 'node:child_process';
import { appendFileSync, closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readCommandLine, refuse } from '@cu/command-line';
import { requireGpu, toolkitProgram } from './gpu.ts';
import { root } from './repository.ts';

const defaultStages = 'suites full sanitizer soak service profile llama bench';

const usage = `Usage: nightly [OPTIONS] [STAGE...]

Stages run in turn. Each is a step, or several joined by +, which run side by side.
The default is: ${defaultStages}

Steps:
  suites     every suite, which also holds the GPU to the simulator's recordings
  full       the tests that fill the device, beside which nothing else can run
  sanitizer  memcheck+racecheck+synccheck+initcheck, of compute-sanitizer, over the library's kernels
  soak       the soak test
  service    the example of a service, under load
  profile    the profile's times beside Nsight Compute's, which also need the device to themselves
  llama      the language model, held to transformers' logits and timed beside PyTorch
  bench      the benchmarks, whose figures mean little beside another step

Options:
  --out FOLDER            where logs and JSON go (nightly)
  --limit-seconds N       stop whatever still runs after this long, and fail
  --soak-seconds N        the length of the soak test (300)
  --suites-args='...'     arguments for vitest
  --bench-args='...'      arguments for the benchmarks`;

/** A program, with its arguments and what it needs in its environment. */
interface Command {
  readonly argv: readonly [string, ...string[]];
  readonly env?: NodeJS.ProcessEnv;
}

/** How a command ended. It is `stopped` if the signal came first. */
type Verdict = 'passed' | 'failed' | 'stopped';

interface Result {
  readonly step: string;
  readonly verdict: Verdict;
  readonly seconds: number;
  /** The line of its log that says most. */
  readonly gist: string;
}

const { values: options, positionals } = readCommandLine(usage, {
  allowPositionals: true,
  options: {
    out: { type: 'string', default: 'nightly' },
    'limit-seconds': { type: 'string' },
    'soak-seconds': { type: 'string', default: '300' },
    'suites-args': { type: 'string', default: '' },
    'bench-args': { type: 'string', default: '' },
  },
});
const out = resolve(options.out);
/** If the GPU disagrees with a recording, these say where. They are too large to keep otherwise. */
const rawOutputs = join(out, 'outputs');
const node = process.execPath;
const words = (text: string): string[] => text.split(' ').filter(Boolean);

const sanitizerTools = ['memcheck', 'racecheck', 'synccheck', 'initcheck'];

function sanitize(tool: string): Command {
  // The library asks the driver questions whose answer is an error code.
  const flags = ['--tool', tool, '--error-exitcode=1', '--report-api-errors=no', '--print-limit=50'];
  return { argv: [toolkitProgram('compute-sanitizer'), ...flags, node, 'tooling/scripts/dist/kernel-tour.js'] };
}

const steps: Record<string, Command> = {
  suites: {
    argv: [node, 'tooling/scripts/dist/test-gpu.js', ...words(options['suites-args'])],
    env: { CU_TEST_REPORT: join(out, 'suites.json'), CU_TEST_DUMP: rawOutputs },
  },
  full: { argv: [node, 'tooling/scripts/dist/test-gpu.js', 'full-device'], env: { CU_TEST_EXCLUSIVE: '1' } },
  ...Object.fromEntries(sanitizerTools.map((tool) => [tool, sanitize(tool)])),
  soak: {
    argv: [node, 'apps/soak/dist/main.js', '--seconds', options['soak-seconds']],
    env: { CU_TEST_BACKEND: 'gpu' },
  },
  service: { argv: [node, 'examples/blur-service/dist/load/main.js', '--seconds', '10', '--rounds', '12'] },
  profile: { argv: [node, 'tooling/scripts/dist/profile-accuracy.js'] },
  llama: { argv: [node, 'examples/llama/dist/bench/main.js', '--compile'] },
  bench: {
    argv: [node, 'apps/bench/dist/main.js', '--json', join(out, 'bench.json'), ...words(options['bench-args'])],
  },
};

function chosenStages(): string[][] {
  const stages = (positionals.length > 0 ? positionals : words(defaultStages)).map((stage) =>
    stage.split('+').flatMap((name) => (name === 'sanitizer' ? sanitizerTools : name)),
  );
  for (const [index, name] of stages.flat().entries()) {
    if (!Object.hasOwn(steps, name)) refuse(`There is no step "${name}".`, usage);
    if (stages.flat().indexOf(name) < index) refuse(`The step "${name}" is given twice.`, usage);
  }
  return stages;
}

/** Steps are in process groups of their own, which a terminal's interrupt does not reach. */
function stopSignal(): AbortSignal {
  const stopper = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stopper.abort());
  const limit = options['limit-seconds'];
  if (limit !== undefined) {
    if (!(Number(limit) > 0)) refuse(`--limit-seconds needs a positive number, not "${limit}".`, usage);
    setTimeout(() => stopper.abort(), Number(limit) * 1000).unref();
  }
  return stopper.signal;
}

/** Runs a command in the checkout's root, with its output in a file. The signal ends it and all that it started. */
function runLogged({ argv: [file, ...args], env }: Command, logPath: string, signal: AbortSignal) {
  const log = openSync(logPath, 'w');
  const child = spawn(file, args, {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['ignore', log, log],
    detached: true,
  });
  closeSync(log);

  const stop = (): unknown => child.pid && process.kill(-child.pid, 'SIGKILL');
  signal.addEventListener('abort', stop);
  return new Promise<Verdict>((resolve) => {
    child.on('error', ({ message }) => appendFileSync(logPath, `${message}\n`));
    child.on('close', (status) => {
      signal.removeEventListener('abort', stop);
      resolve(status === 0 ? 'passed' : signal.aborted ? 'stopped' : 'failed');
    });
  });
}

async function runStep(step: string, signal: AbortSignal): Promise<Result> {
  if (signal.aborted) return { step, verdict: 'stopped', seconds: 0, gist: 'It never started.' };
  const logPath = join(out, `${step}.log`);
  const startedAt = performance.now();
  const verdict = await runLogged(steps[step] as Command, logPath, signal);
  const seconds = Math.round((performance.now() - startedAt) / 1000);

  if (step === 'suites' && verdict === 'passed') rmSync(rawOutputs, { recursive: true, force: true });

  const lines = readFileSync(logPath, 'utf8').trimEnd().split('\n');
  console.log(`${step} ${verdict}`);
  if (verdict !== 'passed') console.log(lines.slice(-20).join('\n'));
  const gist = lines.findLast((line) => /^\s*Tests |SUMMARY|^Error\b/.test(line)) ?? lines.at(-1) ?? '';
  return { step, verdict, seconds, gist: gist.trim() };
}

const stages = chosenStages();
const signal = stopSignal();
const machine = `${requireGpu('The nightly steps')}, Node ${process.version}`;
mkdirSync(out, { recursive: true });

const results: Result[] = [];
for (const stage of stages) results.push(...(await Promise.all(stage.map((step) => runStep(step, signal)))));

writeFileSync(join(out, 'summary.json'), `${JSON.stringify({ machine, stages, results }, null, 2)}\n`);
console.log(`\n${machine}. Logs are in ${out}.`);
for (const { step, verdict, seconds, gist } of results) {
  console.log(`${step.padEnd(10)} ${verdict.padEnd(7)} ${String(seconds).padStart(4)} s  ${gist.slice(0, 200)}`);
}
process.exitCode = results.every(({ verdict }) => verdict === 'passed') ? 0 : 1;
