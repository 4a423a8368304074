// Brings a tile of an array into shared memory, in the way that the plan has chosen for the load.

import { statement } from '../../emit/instruction.ts';
import { valueTypes } from '../../emit/types.ts';
import { when } from '../../language/control.ts';
import { waitForCopies } from '../../language/copies.ts';
import { threadIdx } from '../../language/threads.ts';
import { constant } from '../../language/variable.ts';
import { warpSize } from '../../language/warp.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { Loading, Plan } from '../plan/plan.ts';
import { loopDepthOf, type TileProgram } from '../plan/program.ts';
import type { LoadSite } from '../plan/survey.ts';
import { arrive, at, fenceForAsync, isElected } from './barriers.ts';
import { loadDirectly, type Region } from './direct.ts';
import { cornerAt } from './global-array.ts';
import { Ring, type Stage } from './ring.ts';
import { fillScratch } from './scratch.ts';
import { type Elements, SharedTile } from './shared-tile.ts';
import { loadByEngine } from './tensor-copy.ts';
import { copyByThreads } from './thread-copy.ts';

/** A tile that has been loaded. */
export interface Loaded {
  readonly shared: SharedTile;
  /** To be called by the consumers after each operation that reads it. */
  afterUse(): void;
  /** While the survey is being made, its entry. */
  readonly site?: LoadSite;
}

/** Gives the tile in shared memory, or else this thread's elements of it. */
export function loadTile(program: TileProgram, region: Region): Loaded | Elements {
  const { plan, survey } = program;
  const { array, shape } = region;
  const directly = (): Elements => program.as('consumer', () => loadDirectly(program, region));
  if (shape.includes(1)) return directly();
  if (!plan) return surveyLoad(program, region);
  const number = program.loadCount++;
  const [site, loading] = [survey.loads[number] as LoadSite, plan.loadings[number] as Loading];
  if (loading === 'direct') return directly();
  if (loading === 'inline') return { shared: loadInline(program, region), afterUse: () => {} };

  const fillers = loading === 'threads' || loading === 'mixed' ? plan.producerWarps * warpSize : 1;
  const ring = program.as('setup', () => new Ring(program, site, fillers, loading === 'multicast'));
  const stage = ring.advance();
  const shared = new SharedTile(array.type, shape, array.isRowMajor, stage.buffer);
  program.as('producer', () => produce(program, loading, ring, stage, shared, region));
  program.as('consumer', () => ring.acquire(stage));
  let useCount = 0;
  const afterUse = (): void => {
    if (++useCount === site.useCount && site.endsInScope) ring.release();
  };
  return { shared, afterUse };
}

function surveyLoad({ survey, trace }: TileProgram, { array, position, shape }: Region): Loaded {
  const { scope } = trace;
  const site: LoadSite = {
    array: array.number,
    shape,
    byteLength: shape[0] * shape[1] * valueTypes[array.type].bytes,
    depth: loopDepthOf(scope),
    isTruncated: array.isTruncated,
    registers: position.map(({ register }) => register),
    useCount: 0,
    endsInScope: false,
    needsShared: false,
  };
  survey.loads.push(site);
  const afterUse = (): void => {
    site.useCount++;
    site.endsInScope = trace.scope === scope;
  };
  return { shared: new SharedTile(array.type, shape, true, constant('uint32', 0)), afterUse, site };
}

function loadInline(program: TileProgram, { array, position, shape }: Region): SharedTile {
  return program.as('consumer', () =>
    fillScratch(program, array.type, shape, array.isRowMajor, (shared) => {
      const copiers = { index: threadIdx.x, count: (program.plan as Plan).consumerWarps * warpSize };
      copyByThreads(shared, cornerAt(array, position), array.isAligned, copiers);
      waitForCopies();
    }),
  );
}

function produce(
  program: TileProgram,
  loading: Loading,
  ring: Ring,
  stage: Stage,
  shared: SharedTile,
  region: Region,
): void {
  const { array, position } = region;
  const { arch, consumerWarps, producerWarps, hasThreadCopies } = program.plan as Plan;
  const inFirstWarp = (body: () => void): void =>
    hasThreadCopies ? when(distributionOf(program).warp.eq(consumerWarps), body) : body();
  const byEngine = (): void =>
    when(isElected(), () => {
      const bytes = `${shared.outer * shared.inner * shared.elementBytes}`;
      if (loading === 'mixed') statement('mbarrier.expect_tx.relaxed.cta.shared.b64', at(stage.full), bytes);
      else statement('mbarrier.arrive.expect_tx.shared.b64', '_', at(stage.full), bytes);
      loadByEngine(shared, array, position, stage.full, loading === 'multicast');
    });
  if (loading === 'tensor' || loading === 'multicast') {
    inFirstWarp(() => {
      ring.waitUntilEmpty(stage);
      byEngine();
    });
    return;
  }

  const corner = cornerAt(array, position);
  const copiers = { index: threadIdx.x.sub(consumerWarps * warpSize), count: producerWarps * warpSize };
  ring.waitUntilEmpty(stage);
  if (arch < 90 && array.isAligned) {
    copyByThreads(shared, corner, true, copiers);
    statement('cp.async.mbarrier.arrive.noinc.shared.b64', at(stage.full));
    return;
  }
  const byThreads = (): void => {
    copyByThreads(shared, corner, array.isAligned, copiers);
    waitForCopies();
    fenceForAsync();
  };
  if (loading === 'threads') byThreads();
  else {
    // The copy engine knows where the array itself ends, so only a tile that the cut passes through is a problem.
    const whole = cornerAt({ ...array, lengths: array.descriptor.extentsOf(array.number).lengths }, position);
    const agrees = (axis: 0 | 1) =>
      corner.counts[axis].eq(whole.counts[axis]).or(corner.counts[axis].ge(shared.shape[axis]));
    when(agrees(0).and(agrees(1)), () => inFirstWarp(byEngine), byThreads);
  }
  arrive(stage.full);
}
