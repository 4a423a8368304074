import * as cu from '@cu/array';
import { Module } from '@cu/module';

const module = Module.fromFile(new URL('../kernels/nbody.ptx', import.meta.url));
const kick = module.kernel('kick');
const drift = module.kernel('drift');
const energies = module.kernel('energies');

const block = 128;
const bodyBytes = 4 * Float32Array.BYTES_PER_ELEMENT;
const softening = 0.05;

/** Bodies that attract each other, with G = 1. */
export interface System {
  /** A row of x, y, z and mass for each. */
  readonly bodies: cu.NDArray<'float32'>;
  /** A row of x, y and z for each. */
  readonly velocities: cu.NDArray<'float32'>;
}

/** A round cloud of equal bodies, with a mass of 1 in all. */
export function cloud(count: number): System {
  const rng = cu.random(1);
  const bodies = rng.normal([count, 4], 'float32');
  using masses = bodies.slice([], 3);
  masses.fill(1 / count);
  return { bodies, velocities: rng.normal([count, 3], 'float32', { std: 0.3 }) };
}

/** Enqueues one leapfrog step of `dt`, in place. */
export function step({ bodies, velocities }: System, dt: number): void {
  const count = bodies.size / 4;
  drift.launch({ threads: count }, bodies, velocities, count, dt / 2);
  kick.launch({ threads: count, block, sharedBytes: block * bodyBytes }, velocities, bodies, count, softening, dt);
  drift.launch({ threads: count }, bodies, velocities, count, dt / 2);
}

/** The total energy, which short steps conserve. */
export function energyOf({ bodies, velocities }: System): Promise<number> {
  return cu.scope(() => {
    const count = bodies.size / 4;
    const each = cu.empty(count, 'float64');
    energies.launch({ threads: count, block }, each, bodies, velocities, count, softening);
    return each.sum().item();
  });
}
