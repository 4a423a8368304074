// What launchers tell a process about its job.

import { createHash } from 'node:crypto';
import { show } from '@cu/context/internal';
import type { CudaError } from '@cu/driver';
import { cudaError } from '@cu/driver/internal';

/** This process's place in the job of a launcher. */
export interface Launcher {
  readonly name: 'torchrun' | 'Open MPI' | 'MPICH' | 'srun';
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
  /** Its number among the ranks on its machine. */
  readonly localRank: number;
}

/** Where the ranks of a job meet. */
export interface Meeting extends Pick<Launcher, 'rank' | 'size'> {
  /** Rank 0's machine. */
  readonly host: string;
  readonly port: number;
  /** Tells the job from others. It is no secret. */
  readonly job: string;
  /** Whether all ranks are on one machine. */
  readonly isLocal: boolean;
}

/** The names of one launcher's variables. */
interface Dialect {
  readonly name: Launcher['name'];
  /** The one that shows that it started the process. */
  readonly sign: string;
  readonly rank: string;
  readonly size: string;
  readonly localRank: string;
  readonly localSize?: string;
  readonly machineCount?: string;
  /** Together they name the job. */
  readonly job: readonly string[];
}

// The innermost launcher comes first: torchrun and mpirun are often started by Slurm, whose variables they pass on.
const dialects: readonly Dialect[] = [
  {
    name: 'torchrun',
    sign: 'RANK',
    rank: 'RANK',
    size: 'WORLD_SIZE',
    localRank: 'LOCAL_RANK',
    localSize: 'LOCAL_WORLD_SIZE',
    job: ['TORCHELASTIC_RUN_ID', 'MASTER_PORT'],
  },
  {
    name: 'Open MPI',
    sign: 'OMPI_COMM_WORLD_RANK',
    rank: 'OMPI_COMM_WORLD_RANK',
    size: 'OMPI_COMM_WORLD_SIZE',
    localRank: 'OMPI_COMM_WORLD_LOCAL_RANK',
    localSize: 'OMPI_COMM_WORLD_LOCAL_SIZE',
    job: ['PMIX_NAMESPACE', 'OMPI_MCA_ess_base_jobid'],
  },
  {
    name: 'MPICH',
    // srun can set PMI_RANK too.
    sign: 'MPI_LOCALRANKID',
    rank: 'PMI_RANK',
    size: 'PMI_SIZE',
    localRank: 'MPI_LOCALRANKID',
    localSize: 'MPI_LOCALNRANKS',
    job: ['PMI_KVSNAME', 'SLURM_JOB_ID'],
  },
  {
    name: 'srun',
    // A batch script has SLURM_PROCID and SLURM_NTASKS too, and is no rank.
    sign: 'SLURM_STEP_NUM_TASKS',
    rank: 'SLURM_PROCID',
    size: 'SLURM_STEP_NUM_TASKS',
    localRank: 'SLURM_LOCALID',
    machineCount: 'SLURM_STEP_NUM_NODES',
    job: ['SLURM_JOB_ID', 'SLURM_STEP_ID'],
  },
];

/** Ports for jobs that name none: below those that Linux hands out by itself, and below torchrun's. */
const derivedPorts = { first: 20000, count: 9000 };
const maxPort = 65535;
/** The most ranks that a communicator can be asked for. */
export const maxSize = 1 << 20;

/** The launcher that started this process, if one did. Throws `CU_NCCL_BAD_LAUNCH` if its variables make no sense. */
export function launcher(): Launcher | undefined {
  const dialect = dialectInUse();
  return dialect && placeIn(dialect);
}

/** This process's place, and where it meets the other ranks. */
export function readJob(call: string): Launcher & Meeting {
  const dialect = dialectInUse();
  if (!dialect) {
    throw badLaunch(
      `${call} found no launcher: none of ${dialects.map(({ sign }) => sign).join(', ')} is set.`,
      'Start the program with torchrun --no-python, srun or mpirun, or set RANK, WORLD_SIZE, LOCAL_RANK and MASTER_ADDR.',
      'launcher() says whether there is one; without, use Communicator.forDevices().',
    );
  }
  const place = placeIn(dialect);
  const names = [...dialect.job, 'CU_NCCL_JOB'].map((name) => process.env[name]);
  const job = createHash('sha256').update(JSON.stringify(names)).digest('hex');
  const host = isOnOneMachine(dialect, place) ? '127.0.0.1' : firstMachine(dialect);
  return { ...place, host, port: portOf(dialect, job), job, isLocal: /^(localhost|127(\.\d+){3}|::1)$/.test(host) };
}

function dialectInUse(): Dialect | undefined {
  return dialects.find(({ sign }) => process.env[sign]);
}

function placeIn(dialect: Dialect): Launcher {
  const size = whole(dialect, dialect.size, 1, maxSize);
  const limit = `${dialect.size} is ${size}`;
  const rank = whole(dialect, dialect.rank, 0, size - 1, limit);
  return { name: dialect.name, rank, size, localRank: whole(dialect, dialect.localRank, 0, size - 1, limit) };
}

function isOnOneMachine(dialect: Dialect, { size, localRank }: Launcher): boolean {
  const { localSize, machineCount, localRank: localName } = dialect;
  if (localSize && process.env[localSize]) {
    const limits = `${localName} is ${localRank} and ${dialect.size} is ${size}`;
    return whole(dialect, localSize, localRank + 1, size, limits) === size;
  }
  return size === 1 || (machineCount !== undefined && process.env[machineCount] === '1');
}

function firstMachine({ name }: Dialect): string {
  const { MASTER_ADDR, SLURM_STEP_NODELIST } = process.env;
  if (MASTER_ADDR) return MASTER_ADDR;
  // As in "gpu[07-09,12],big1". Slurm puts rank 0 on the first.
  const first = name === 'srun' && SLURM_STEP_NODELIST?.replace(/\[(\d+)[^\]]*\]/g, '$1').split(',')[0];
  if (first) return first;
  throw badLaunch(
    `This job of ${name} may span several machines, and MASTER_ADDR is not set.`,
    "Set it, for every rank, to the address of rank 0's machine (mpirun -x MASTER_ADDR=HOST), or to 127.0.0.1 if there is one.",
  );
}

function portOf(dialect: Dialect, job: string): number {
  if (process.env.CU_NCCL_PORT) return whole(dialect, 'CU_NCCL_PORT', 1, maxPort);
  if (!process.env.MASTER_PORT) return derivedPorts.first + (Number.parseInt(job.slice(0, 8), 16) % derivedPorts.count);
  const port = whole(dialect, 'MASTER_PORT', 1, maxPort);
  // torchrun's agent listens there itself.
  if (!process.env.TORCHELASTIC_RUN_ID) return port;
  return port === maxPort ? port - 1 : port + 1;
}

function whole({ name: launcherName, sign }: Dialect, name: string, min: number, max: number, why?: string): number {
  const text = process.env[name];
  if (!text) throw badLaunch(`${sign} is set, as by ${launcherName}, but ${name} is not.`, `Set ${name} too.`);
  const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
  if (value >= min && value <= max) return value;
  throw badLaunch(
    `${name} is ${show(text)}, and must be a whole number from ${min} to ${max}${why ? `, since ${why}` : ''}.`,
  );
}

/** The error for a launcher's variables that are missing, or that disagree. */
export function badLaunch(...lines: string[]): CudaError {
  return cudaError('CU_NCCL_BAD_LAUNCH', ...lines);
}
