// Real NCCL, with two ranks as two processes on one GPU.

import { spawnSync } from 'node:child_process';
import { Communicator } from '@cu/nccl';
import { onGpu } from '@cu/test';
import { testWith } from '@cu/test/vitest';
import { describe, expect, test } from 'vitest';
import { freePort, jobOf, program, startProcess, startWorker } from './job.ts';
import { exercise, exerciseOrder } from './programs/exercise.mjs';

const oneGpu = { NCCL_IB_DISABLE: '1', CUDA_VISIBLE_DEVICES: process.env.CUDA_VISIBLE_DEVICES?.split(',')[0] ?? '0' };
const hasTorchrun = onGpu && spawnSync('which', ['torchrun']).status === 0;

describe.runIf(onGpu)('on NCCL', () => {
  test('two processes agree with host arithmetic on every collective', async () => {
    const job = await jobOf(2, { ...oneGpu, PART: 'exercise hard' });
    const ends = await Promise.all([0, 1].map((rank) => startProcess(job(rank)).ended));
    expect(ends).toMatchObject([0, 1].map((rank) => ({ status: 0, stderr: '', reports: [{ rank, size: 2 }] })));
  });

  test.for(['await', 'block', 'replay'])('a rank that is killed fails the other (%s)', async (PART) => {
    const job = await jobOf(2, { ...oneGpu, PART, STALL_MS: 2000 });
    const [survivor, victim] = [0, 1].map((rank) => startProcess(job(rank)));
    await Promise.all([survivor.running, victim.running]);
    victim.kill();
    expect(await survivor.ended).toMatchObject({
      status: 0,
      code: expect.stringMatching(/^CU_NCCL_(FAILED|TIMEOUT)$/),
    });
  });

  test('a rank that is stopped times the other out', async () => {
    const job = await jobOf(2, { ...oneGpu, PART: 'block' });
    const [survivor, victim] = [0, 1].map((rank) => startProcess(job(rank)));
    await Promise.all([survivor.running, victim.running]);
    process.kill(victim.pid, 'SIGSTOP');
    expect(await survivor.ended).toMatchObject({ status: 0, code: 'CU_NCCL_TIMEOUT' });
  });

  test('a process can exit with a collective unanswered', async () => {
    const job = await jobOf(2, oneGpu);
    startProcess(job(1, { PART: 'stall' }));
    const { status, stderr } = await startProcess(job(0, { PART: 'leave' })).ended;
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('CU_NCCL_UNFINISHED') });
  });

  test.for([
    ['destroy', { code: 'CU_DISPOSED' }],
    ['recover', { rank: 0 }],
  ])('a rank can give up on one that stalls (%s)', async ([PART, outcome]) => {
    const job = await jobOf(2, oneGpu);
    startProcess(job(1, { PART: 'stall' }));
    expect(await startProcess(job(0, { PART })).ended).toMatchObject({ status: 0, stderr: '', ...outcome });
  });

  test('a rank can be a Worker', async () => {
    const job = await jobOf(1, { PART: 'exercise' });
    expect(await startWorker(job(0)).ended).toEqual({ status: 0, stderr: '', rank: 0, size: 1, device: 0 });
  });

  test.runIf(hasTorchrun)('a job starts under torchrun', async () => {
    const options = [
      '--no-python',
      '--nproc-per-node=2',
      '--master-addr=127.0.0.1',
      `--master-port=${await freePort(2)}`,
    ];
    const command = ['torchrun', ...options, process.execPath, program];
    const { status, reports } = await startProcess({ ...oneGpu, PART: 'exercise' }, command).ended;
    expect(reports.sort((a, b) => a.rank - b.rank)).toEqual([0, 1].map((rank) => ({ rank, size: 2, device: 0 })));
    expect(status).toBe(0);
  });

  testWith({})('two ranks of one thread start in a group, and fail together on one GPU', async () => {
    const id = Communicator.uniqueId();
    const joins = [0, 1].map((rank) => Communicator.join(id, { rank, size: 2, timeoutMs: 20_000 }));
    for (const { reason } of await Promise.allSettled(joins)) expect(reason).toMatchObject({ code: 'CU_NCCL_FAILED' });
  });

  testWith({})('a join gives up on a rank that never comes, and the next one works', async () => {
    const lonely = Communicator.join(Communicator.uniqueId(), { rank: 0, size: 2, timeoutMs: 1500 });
    await expect(lonely).rejects.toMatchObject({ code: 'CU_NCCL_TIMEOUT' });
    using comm = await Communicator.join(Communicator.uniqueId(), { rank: 0, size: 1 });
    await exerciseOrder(comm);
    await exercise([comm]);
  });
});
