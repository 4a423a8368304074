// Starts the ranks of programs/rank.mjs, and ends them with the test.

import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { onTestFinished } from 'vitest';

export const program = fileURLToPath(new URL('./programs/rank.mjs', import.meta.url));

/** A port of loopback that is free, as are the `count - 1` after it. */
export async function freePort(count = 1) {
  for (;;) {
    const servers = [];
    try {
      while (servers.length < count) {
        const port = servers[0] ? servers[0].address().port + servers.length : 0;
        servers.push(createServer().listen(port, '127.0.0.1'));
        await once(servers.at(-1), 'listening');
      }
      return servers[0].address().port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    } finally {
      await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
    }
  }
}

/** The variables of a job on one machine, for each of its ranks. */
export async function jobOf(size, shared = {}) {
  const [port, name] = [await freePort(), randomUUID()];
  return (rank, own = {}) => {
    const all = {
      RANK: rank,
      LOCAL_RANK: rank,
      WORLD_SIZE: size,
      LOCAL_WORLD_SIZE: size,
      MASTER_PORT: port,
      CU_NCCL_JOB: name,
    };
    return Object.fromEntries(Object.entries({ ...all, ...shared, ...own }).map(([name, value]) => [name, `${value}`]));
  };
}

export function startWorker(env) {
  const worker = new Worker(program, { env, execArgv: [], stderr: true });
  onTestFinished(() => worker.terminate());
  const reports = [];
  let stderr = '';
  worker.stderr.on('data', (chunk) => (stderr += chunk));
  worker.on('message', (report) => reports.push(report));
  const ended = Promise.all([once(worker, 'exit'), once(worker.stderr, 'end')]);
  return {
    running: new Promise((resolve) => worker.once('message', resolve)),
    ended: ended.then(([[status]]) => ({ status, stderr, ...reports.at(-1) })),
    kill: () => worker.terminate(),
  };
}

export function startProcess(env, [command, ...args] = [process.execPath, program]) {
  const child = spawn(command, args, { cwd: dirname(program), env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill(command === process.execPath ? 'SIGKILL' : 'SIGTERM'));
  let [stdout, stderr] = ['', ''];
  child.stdout.on('data', (chunk) => (stdout += chunk));
  child.stderr.on('data', (chunk) => (stderr += chunk));
  return {
    pid: child.pid,
    running: once(child.stdout, 'data'),
    ended: once(child, 'close').then(([status]) => {
      const reports = (stdout.match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));
      return { status, stderr, reports, ...reports.at(-1) };
    }),
    kill: () => child.kill('SIGKILL'),
  };
}
