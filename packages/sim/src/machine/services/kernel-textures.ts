import { describeSite } from '../../executor/errors.ts';
import type { Site } from '../../executor/interface.ts';
import type { Textures } from '../../executor/services.ts';
import { hex } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import type { TexelStore, TexelView } from '../memory/texel-store.ts';
import type { Report } from '../scheduling/operation.ts';
import type { State } from '../state/state.ts';

/** Texture and surface objects as one launch sees them, with the checks of their use. */
export class KernelTextures implements Textures {
  /** Told of each use of this context's texels, freed or not. */
  onUse: ((texels: TexelStore, site: () => Site) => void) | undefined;
  readonly #state: State;
  readonly #context: Context;
  /** Absent when checks are off, and after the first finding: the launch's other threads would only repeat it. */
  #report: Report | undefined;

  constructor(state: State, context: Context, report: Report | undefined) {
    this.#state = state;
    this.#context = context;
    this.#report = report;
  }

  find(kind: 'texture' | 'surface', handle: number, site: () => Site): TexelView | undefined {
    const view = this.#state[`${kind}s`].get(handle);
    if (view?.context === this.#context) {
      this.onUse?.(view.texels, site);
      if (!view.texels.allocation.released) return view;
    }

    const report = this.#report;
    if (!report) return undefined;
    this.#report = undefined;
    const deed = `${describeSite(site())} used ${hex(handle)} as a ${kind}`;
    if (!view) {
      report(
        'CU_SIM_USE_AFTER_FREE',
        `${deed}, which is none, or has been destroyed.\nDestroy a ${kind} only after the work that uses it.`,
      );
    } else if (view.context !== this.#context) {
      report(
        'CU_SIM_WRONG_CONTEXT',
        `${deed}, which belongs to ${view.context}.\nThe kernel ran in ${this.#context}. Make the ${kind} there.`,
      );
    } else {
      report(
        'CU_SIM_USE_AFTER_FREE',
        `${deed}, whose texels were in ${view.texels.allocation}.\nKeep the memory for as long as the ${kind} is used.`,
      );
    }
    return undefined;
  }
}
