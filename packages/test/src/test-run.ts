// One run of a test, from its fresh machine to the checks at its end. The runners' entries only say when each is.

import { CudaError, cleanUp, cudaError, hasCode } from '@cu/base';
import { type Context, Device } from '@cu/context';
import { allContexts, current, shareOf } from '@cu/context/internal';
import { type Backend, backend, libcuda, setBackend } from '@cu/driver';
import { chosenLocator } from '@cu/driver/internal';
import { type Simulator, simulator } from '@cu/sim';
import { LeakCheck } from './leaks.ts';
import type { Plan } from './plan.ts';

/** What a test is given. */
export interface Machine {
  /** The backend, which `backend()` returns too: a new simulated machine, or libcuda. */
  readonly cu: Backend;
  /** The same, with the methods that only a simulator has. Asking for it on a GPU throws. */
  readonly simulator: Simulator;
  /**
   * The primary context of device 0. It is the fixture's to dispose of.
   *
   * It is on the thread's stack for the whole test. So it is current across `await`, in `beforeEach` and `afterEach`
   * under vitest, and for raw driver calls. On a GPU it is made anew for each test, unless something else holds it.
   */
  readonly context: Context;
  /** The simulator's seed, or 0 on a GPU. */
  readonly seed: number;
}

let isUnderWay = false;

/** The error for tests that would overlap. */
export function concurrencyError(): CudaError {
  return cudaError(
    'CU_TEST_CONCURRENT',
    'Tests that have a machine cannot run concurrently, or inside one another: a thread has one backend at a time.',
    'Run this one in sequence. Test files can still run side by side.',
  );
}

/** A machine that one test has to itself, until `end`. */
export class TestRun implements Machine {
  readonly cu: Backend;
  readonly seed: number;
  #context: Context | undefined;
  readonly #simulator: Simulator | undefined;
  readonly #leakCheck: LeakCheck | undefined;
  /** What the thread had before the test, which is not the test's to lose. */
  readonly #before = {
    backend: chosenLocator() && backend(),
    pushes: new Set(current.stack.pushes),
    contexts: new Set<number>(),
  };

  constructor({ simulated, leakCheck, current }: Plan) {
    if (isUnderWay) throw concurrencyError();
    this.seed = simulated?.seed ?? 0;
    this.#simulator = simulated && simulator(simulated);
    this.cu = this.#simulator ?? libcuda();
    setBackend(this.cu);
    for (const { id } of allContexts(this.cu)) this.#before.contexts.add(id);
    this.cu.cuInit(0);
    // A push, since vitest calls a test from outside its fixtures, where `context.run` would not reach it.
    if (current) this.context.push();
    if (leakCheck) this.#leakCheck = new LeakCheck(this.cu, this.#simulator);
    isUnderWay = true;
  }

  get context(): Context {
    if (!this.#context) {
      this.#context = Device.get(0).primaryContext();
      this.#leakCheck?.excuse(shareOf(this.#context));
    }
    return this.#context;
  }

  get simulator(): Simulator {
    if (this.#simulator) return this.#simulator;
    throw cudaError(
      'CU_TEST_NO_SIMULATOR',
      'This test asks for the simulator, and CU_TEST_BACKEND is gpu.',
      "Give it the option `backend: 'sim'`, which skips it on a GPU.",
    );
  }

  /** Ends the machine. If the test has passed so far, it first throws whatever else is wrong; otherwise it is silent. */
  end({ passed }: { passed: boolean }): void {
    this.#leakCheck?.stop();
    const errors: unknown[] = [];
    const steps = [
      () => this.#simulator?.restore(),
      () => passed && this.#check(),
      // Before the contexts, whose end would wait for a kernel that a failed test has left spinning.
      () => this.#simulator?.dispose(),
      () => this.#release(),
    ];
    for (const step of steps) {
      try {
        step();
      } catch (error) {
        // A test that disposes of its simulator has taken the checks into its own hands.
        if (!hasCode(error, 'CU_SIM_ENDED')) errors.push(error);
      }
    }
    if (this.#before.backend) setBackend(this.#before.backend);
    isUnderWay = false;
    if (passed && errors.length > 0) throw errors[0];
  }

  #check(): void {
    try {
      for (const context of allContexts(this.cu)) {
        if (context.isLive) {
          context.borrowed.synchronize();
          // For the streams of raw driver calls.
          context.within((cu) => cu.cuCtxSynchronize());
        } else {
          // Foreign code has destroyed it, and the library has yet to free its pool.
          context.borrowed.destroy();
        }
      }
      // A fault outlasts its context, and refuses the next one.
      this.#simulator?.cuCtxDestroy(this.cu.cuCtxCreate(0, this.cu.cuDeviceGet(0)));
    } catch (error) {
      if (!(error instanceof CudaError) || error.code === 'CU_SIM_ENDED') throw error;
      // Clean-up is silent after a fault, so one that was thrown before may still have been seen by nobody.
      const way = error.fatal && this.#simulator && 'A test that expects a fault ends with simulator.dispose().';
      throw cudaError(error.code, 'The test passed, but the work that it left went wrong.', error.message, way);
    }
    this.#leakCheck?.verify();
  }

  #release(): void {
    const { pushes, contexts } = this.#before;
    const pushed = current.stack.pushes.filter((entry) => !pushes.has(entry)).reverse();
    const made = allContexts(this.cu).filter(({ id }) => !contexts.has(id));
    cleanUp([
      ...pushed.map((entry) => () => current.stack.takeOff(entry)),
      () => this.#context?.dispose(),
      ...made.map((context) => () => context.borrowed.destroy()),
    ]);
  }
}
