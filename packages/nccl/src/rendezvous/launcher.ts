// What launchers tell a process about its job.

import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { type CudaError, cudaError, environment, show } from '@cu/base';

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
export interface Rendezvous extends Pick<Launcher, 'rank' | 'size'> {
  /** Rank 0's machine. */
  readonly host: string;
  readonly port: number;
  /** What the ranks of the job have, and no others, in hexadecimal. It is never sent. */
  readonly key: string;
  /** Whether all ranks are on one machine. */
  readonly isLocal: boolean;
}

/** The names of one launcher's variables. */
interface LauncherVariables {
  readonly name: Launcher['name'];
  /** The one that shows that it started the process. */
  readonly sign: string;
  readonly rank: string;
  readonly size: string;
  readonly localRank: string;
  readonly localSize?: string;
  readonly machineCount?: string;
  /** Any one of them is an id of the job. */
  readonly ids: readonly string[];
  /** Whether each job has a process of the launcher's to itself on each machine, which can stand in for an id. */
  readonly hasOwnProcess?: true;
}

// The innermost launcher comes first: torchrun and mpirun are often started by Slurm, whose variables they pass on.
const knownLaunchers: readonly LauncherVariables[] = [
  {
    name: 'torchrun',
    sign: 'RANK',
    rank: 'RANK',
    size: 'WORLD_SIZE',
    localRank: 'LOCAL_RANK',
    localSize: 'LOCAL_WORLD_SIZE',
    // The id is often "none", but torchrun's agent holds MASTER_PORT, so no other job on the machine has that port.
    ids: ['TORCHELASTIC_RUN_ID'],
  },
  {
    name: 'Open MPI',
    sign: 'OMPI_COMM_WORLD_RANK',
    rank: 'OMPI_COMM_WORLD_RANK',
    size: 'OMPI_COMM_WORLD_SIZE',
    localRank: 'OMPI_COMM_WORLD_LOCAL_RANK',
    localSize: 'OMPI_COMM_WORLD_LOCAL_SIZE',
    ids: ['PMIX_NAMESPACE', 'OMPI_MCA_ess_base_jobid'],
  },
  {
    name: 'MPICH',
    // srun can set PMI_RANK too.
    sign: 'MPI_LOCALRANKID',
    rank: 'PMI_RANK',
    size: 'PMI_SIZE',
    localRank: 'MPI_LOCALRANKID',
    localSize: 'MPI_LOCALNRANKS',
    ids: ['PMI_KVSNAME'],
    hasOwnProcess: true,
  },
  {
    name: 'srun',
    // A batch script has SLURM_PROCID and SLURM_NTASKS too, and is no rank.
    sign: 'SLURM_STEP_NUM_TASKS',
    rank: 'SLURM_PROCID',
    size: 'SLURM_STEP_NUM_TASKS',
    localRank: 'SLURM_LOCALID',
    machineCount: 'SLURM_STEP_NUM_NODES',
    ids: ['SLURM_JOB_ID', 'SLURM_STEP_ID'],
  },
];

/** Ports for jobs that name none: below those that Linux hands out by itself, and below torchrun's. */
const derivedPorts = { first: 20000, count: 9000 };
const maxPort = 65535;
const minSecretLength = 16;
/** The most ranks that a communicator can be asked for. */
export const maxSize = 1 << 20;

/**
 * The launcher that started this process, if one did. A missing or inconsistent variable throws `CU_NCCL_BAD_LAUNCH`.
 *
 * The first row that applies counts, so `torchrun` or `mpirun` can be started by Slurm.
 *
 * | launcher | rank | size | local rank | the job is on one machine if |
 * |---|---|---|---|---|
 * | `torchrun`, or your own script | `RANK` | `WORLD_SIZE` | `LOCAL_RANK` | `LOCAL_WORLD_SIZE` is the size |
 * | Open MPI | `OMPI_COMM_WORLD_RANK` | `OMPI_COMM_WORLD_SIZE` | `OMPI_COMM_WORLD_LOCAL_RANK` | `OMPI_COMM_WORLD_LOCAL_SIZE` is the size |
 * | MPICH | `PMI_RANK` | `PMI_SIZE` | `MPI_LOCALRANKID` | `MPI_LOCALNRANKS` is the size |
 * | `srun` | `SLURM_PROCID` | `SLURM_STEP_NUM_TASKS` | `SLURM_LOCALID` | `SLURM_STEP_NUM_NODES` is 1 |
 *
 * The local rank is the device's ordinal, unless the process sees only one device. The tests start a job under
 * `torchrun` itself; for the others they set the variables.
 *
 * Rank 0 hands out the unique id over TCP. If ranks do not come, the others' `CU_NCCL_TIMEOUT` names them.
 *
 * | setting | value |
 * |---|---|
 * | Address | `127.0.0.1` for a job on one machine. Otherwise `MASTER_ADDR`, or under `srun` the step's first node. `mpirun` gives none, so pass `-x MASTER_ADDR=HOST`. |
 * | Port | `CU_NCCL_PORT`. Otherwise `MASTER_PORT`, plus one under `torchrun`, whose agent has that port. Otherwise one from 20000 to 28999 that follows from the job's name. |
 * | The job's name | The launcher's id for the job, and `CU_NCCL_JOB`. MPICH may give no id, and then its process on the machine stands in for one. Your own script must set `CU_NCCL_JOB` or a secret. |
 * | The job's secret | `CU_NCCL_SECRET`, of at least 16 characters. A job whose address is not loopback needs one, and is `CU_NCCL_BAD_LAUNCH` without. |
 *
 * A rank joins only ranks that have its job's name and secret, so give each job new ones.
 */
export function launcher(): Launcher | undefined {
  const variables = detectLauncher();
  return variables && placeIn(variables);
}

/** This process's place, and where it meets the other ranks. */
export function readJob(call: string): Launcher & Rendezvous {
  const variables = detectLauncher();
  if (!variables) {
    throw badLaunch(
      `${call} found no launcher: none of ${knownLaunchers.map(({ sign }) => sign).join(', ')} is set.`,
      'Start the program with torchrun --no-python, srun or mpirun, or set RANK, WORLD_SIZE, LOCAL_RANK, MASTER_ADDR and CU_NCCL_JOB.',
      'launcher() says whether there is one; without, use Communicator.forDevices().',
    );
  }
  const place = placeIn(variables);
  const host = isOnOneMachine(variables, place) ? '127.0.0.1' : firstMachine(variables);
  const isLocal = /^(localhost|127(\.\d+){3}|::1)$/.test(host);
  const secret = secretOf(host, isLocal);
  const name = nameOf(variables, place, secret !== undefined);
  // A port can be seen by anyone, so it says nothing of the secret.
  return { ...place, host, port: portOf(variables, digestOf(name)), key: digestOf([...name, secret]), isLocal };
}

function secretOf(host: string, isLocal: boolean): string | undefined {
  const secret = environment().CU_NCCL_SECRET || undefined;
  if (secret === undefined ? isLocal : secret.length >= minSecretLength) return secret;
  throw badLaunch(
    secret === undefined
      ? `The ranks of this job meet at ${host}, which other machines may reach, and CU_NCCL_SECRET is not set.`
      : `CU_NCCL_SECRET has ${secret.length} characters, and needs at least ${minSecretLength}.`,
    'Make one for the job, as `openssl rand -hex 16` does, and give every rank the same.',
  );
}

/** What the ranks of this job have in common, and those of other jobs do not. A secret is enough by itself. */
function nameOf(
  { ids, sign, hasOwnProcess }: LauncherVariables,
  { size }: Launcher,
  hasSecret: boolean,
): (string | undefined)[] {
  const env = environment();
  const given = [...ids, 'CU_NCCL_JOB'].map((name) => env[name] || undefined);
  const name = [...given, env.MASTER_PORT, env.SLURM_JOB_ID];
  if (size === 1 || hasSecret || given.some(Boolean)) return name;
  if (hasOwnProcess) return [...name, launcherProcess(sign)];
  throw badLaunch(
    `${sign} is set, but no id of the job, so its ranks cannot be told from those of another job on the same port.`,
    'Give every rank the same CU_NCCL_JOB, and each job another. In a shell script: export CU_NCCL_JOB=$(uuidgen)',
  );
}

function digestOf(parts: readonly (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/**
 * Names the process that started this machine's ranks. A wrapper script may stand between it and a rank, so it is the
 * nearest ancestor that was not itself given the variable `sign`.
 */
function launcherProcess(sign: string): string {
  let id = String(process.ppid);
  let namespace = '';
  try {
    // Containers that share a network still number their processes apart.
    namespace = readlinkSync('/proc/self/ns/pid');
    while (`\0${readFileSync(`/proc/${id}/environ`, 'latin1')}`.includes(`\0${sign}=`)) {
      id = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${id}/status`, 'latin1'))?.[1] ?? '0';
    }
  } catch {
    // A process that cannot be read is another user's, and so no wrapper of ours.
  }
  return `${namespace} ${id}`;
}

function detectLauncher(): LauncherVariables | undefined {
  return knownLaunchers.find(({ sign }) => environment()[sign]);
}

function placeIn(variables: LauncherVariables): Launcher {
  const size = whole(variables, variables.size, 1, maxSize);
  const limit = `${variables.size} is ${size}`;
  const rank = whole(variables, variables.rank, 0, size - 1, limit);
  return { name: variables.name, rank, size, localRank: whole(variables, variables.localRank, 0, size - 1, limit) };
}

function isOnOneMachine(variables: LauncherVariables, { size, localRank }: Launcher): boolean {
  const { localSize, machineCount, localRank: localName } = variables;
  if (localSize && environment()[localSize]) {
    const limits = `${localName} is ${localRank} and ${variables.size} is ${size}`;
    return whole(variables, localSize, localRank + 1, size, limits) === size;
  }
  return size === 1 || (machineCount !== undefined && environment()[machineCount] === '1');
}

function firstMachine({ name }: LauncherVariables): string {
  const { MASTER_ADDR, SLURM_STEP_NODELIST } = environment();
  if (MASTER_ADDR) return MASTER_ADDR;
  // As in "gpu[07-09,12],big1". Slurm puts rank 0 on the first.
  const first = name === 'srun' && SLURM_STEP_NODELIST?.replace(/\[(\d+)[^\]]*\]/g, '$1').split(',')[0];
  if (first) return first;
  throw badLaunch(
    `This job of ${name} may span several machines, and MASTER_ADDR is not set.`,
    "Set it, for every rank, to the address of rank 0's machine (mpirun -x MASTER_ADDR=HOST), or to 127.0.0.1 if there is one.",
  );
}

function portOf(variables: LauncherVariables, digest: string): number {
  if (environment().CU_NCCL_PORT) return whole(variables, 'CU_NCCL_PORT', 1, maxPort);
  if (!environment().MASTER_PORT)
    return derivedPorts.first + (Number.parseInt(digest.slice(0, 8), 16) % derivedPorts.count);
  const port = whole(variables, 'MASTER_PORT', 1, maxPort);
  // torchrun's agent listens there itself.
  if (!environment().TORCHELASTIC_RUN_ID) return port;
  return port === maxPort ? port - 1 : port + 1;
}

function whole(
  { name: launcherName, sign }: LauncherVariables,
  name: string,
  min: number,
  max: number,
  why?: string,
): number {
  const text = environment()[name];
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
