// Our side of the benchmark: `ours.js TASK JOB`. It does what peers/pytorch.py does.

import '@cu/context/autoinit';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { Graph, profile } from '@cu/context';
import { loadTensors, readConfig } from '../folder.ts';
import { Decoder, greedy } from '../generate.ts';
import { createModel } from '../model.ts';
import { type Job, type Measured, median } from './job.ts';

const job: Job = JSON.parse(process.argv[3] as string);
const model = await cu.scope(async () =>
  createModel(readConfig(job.folder), await loadTensors(job.folder), job.capacity),
);
const decoder = new Decoder(model, greedy);
const [start, step] = [() => decoder.start(job.prompt), () => decoder.step()];

/** It blocks for the token, as PyTorch does. */
function firstToken(): number {
  start();
  return decoder.token.itemSync();
}

function medianMs(work: () => void, count: number): number {
  const samples: number[] = [];
  for (let round = 0; round < job.rounds; round++) {
    firstToken();
    const startMs = performance.now();
    for (let index = 0; index < count; index++) work();
    decoder.token.itemSync();
    samples.push((performance.now() - startMs) / count);
  }
  return median(samples);
}

async function measure(): Promise<Measured> {
  start();
  const logits = [await decoder.logits.toArray({ ndim: 1 })];
  using graph = Graph.capture(step);
  for (const token of job.continuation) {
    decoder.token.fill(token);
    graph.launch();
    logits.push(await decoder.logits.toArray({ ndim: 1 }));
  }
  return {
    logits,
    graphMs: medianMs(() => graph.launch(), job.steps),
    eagerMs: medianMs(step, job.steps),
    promptMs: medianMs(start, 1),
  };
}

async function profiles(): Promise<string> {
  start();
  step();
  const [prompt, token] = [await profile(start), await profile(step)];
  return `One token: ${inspect(token)}\n\nThe prompt: ${inspect(prompt)}`;
}

const tasks = { 'first-token': firstToken, measure, profiles };
console.log('result', JSON.stringify(await tasks[process.argv[2] as keyof typeof tasks]()));
