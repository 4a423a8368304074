import { randomInt } from 'node:crypto';
import { CudaError, cleanUp } from '@cu/base';
import {
  Allocation,
  ContextState,
  defineKind,
  type LedgerEntry,
  Span,
  Standalone,
  streamsOf,
  withReclaim,
} from '@cu/context/internal';
import type { ModuleHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { Image, KernelLayout } from '../images/image.ts';
import type { Source } from '../images/source.ts';
import { ImageSelector, type Offer } from './image-selector.ts';
import { link, linkSync } from './link.ts';

/** The first driver that can compile a module's kernels side by side. */
const firstSplittingDriver = 13_000;

/** A module's code, which belongs to no backend. */
const codeKind = defineKind({ name: 'code', fields: ['id'], weightBytes: 1 << 20 });

/** A load of the code with the id `code`, from the image with the index `image`. */
const moduleKind = defineKind({
  name: 'module',
  fields: ['code', 'image'],
  destroy: 'cuModuleUnload',
  isDestroyedWhenIdle: true,
});

/** A variable that the program has asked for. */
export interface Global {
  readonly name: string;
  readonly span: Span;
}

/**
 * A holder's share of a module's code. All holders, on all threads, use one load of it in each context, so they see the
 * same globals. Loads last until the last holder goes.
 */
export class Code extends Standalone {
  declare readonly entry: LedgerEntry<'id'>;
  readonly source: Source;
  readonly #loads = new WeakMap<ContextState, LedgerEntry>();
  readonly #globals = new WeakMap<ContextState, Global[]>();
  /** The memory of all those, to release. */
  #allocations: Allocation[] = [];
  readonly #loading = new WeakMap<ContextState, Promise<void>>();
  /** The lines of its loads in this thread's logs of holds. */
  readonly #logged: (LedgerEntry | undefined)[] = [];

  constructor(entry: LedgerEntry, source: Source) {
    super(entry);
    this.source = source;
  }

  static create(source: Source): Code {
    return new Code(Standalone.newEntry(codeKind, { id: randomInt(1, 2 ** 48) }), source);
  }

  describe(): string {
    return `The module of ${this.source.name}`;
  }

  /** The entry of its load in `context`. Loading blocks until the context's running kernels end. */
  loadedIn(context: ContextState): LedgerEntry {
    const loaded = this.#find(context);
    if (loaded) return loaded;
    context.deferred.releaseBeforeGrowth();
    try {
      const selector = new ImageSelector(this.source, context, this.source.link && linkSync(this.source.link, context));
      for (;;) {
        try {
          return withReclaim(context, () => this.#loadImage(context, selector.offer));
        } catch (error) {
          selector.refused(error);
        }
      }
    } catch (error) {
      throw this.#explain(error, context);
    }
  }

  /** The image that a load was made from, on whichever thread. */
  imageOf(loaded: LedgerEntry<'image'>): Image {
    return this.source.images[loaded.get('image')] as Image;
  }

  /** Loads it in `context` without blocking this thread. */
  load(context: ContextState): Promise<void> {
    if (!this.#loading.has(context) && this.#find(context)) return Promise.resolve();
    const loading =
      this.#loading.get(context) ?? this.#loadOffThread(context).finally(() => this.#loading.delete(context));
    this.#loading.set(context, loading);
    return loading;
  }

  /** The variables that have been asked for in `context`. The list grows, and every launch there is given all of it. */
  globalsIn(context: ContextState): Global[] {
    if (!this.#globals.has(context)) this.#globals.set(context, []);
    return this.#globals.get(context) as Global[];
  }

  /** The memory of a variable in `context`. */
  global(context: ContextState, name: string): Allocation {
    const globals = this.globalsIn(context);
    const known = globals.find((global) => global.name === name);
    if (known) return known.span.allocation;
    const loaded = this.loadedIn(context);
    const [pointer, byteCount] = context.within((cu) => cu.cuModuleGetGlobal(loaded.handle as ModuleHandle, name));
    const allocation = Allocation.wrap(context, pointer, byteCount, loaded).track();
    globals.push({ name, span: new Span(allocation, 0, byteCount) });
    this.#allocations = [...this.#allocations.filter((each) => each.context.entry.isLive), allocation];
    return allocation;
  }

  /** From now on its loads are every holder's, so they must outlast this thread. */
  override handOver(): void {
    this.#removeFromHoldLogs();
  }

  #removeFromHoldLogs(): void {
    for (const line of this.#logged.splice(0)) line?.remove();
  }

  protected free(): void {
    this.#removeFromHoldLogs();
    cleanUp([...this.#allocations.map((allocation) => () => allocation.release()), () => this.#unloadIfLast()]);
  }

  #unloadIfLast(): void {
    if (!this.entry.release()) return;
    const unload = (context: ContextState) => () => {
      const loaded = this.#find(context);
      if (loaded) context.within(() => context.disown(loaded));
    };
    cleanUp(ContextState.live().map(unload));
  }

  #find(context: ContextState): LedgerEntry | undefined {
    const loaded = this.#loads.get(context) ?? (this.isShared ? this.#firstLoadIn(context) : undefined);
    if (loaded) this.#loads.set(context, loaded);
    return loaded;
  }

  #firstLoadIn(context: ContextState): LedgerEntry | undefined {
    return context.find(moduleKind, { code: this.entry.get('id') });
  }

  #loadImage(context: ContextState, offer: Offer): LedgerEntry {
    const { compileThreads = 1 } = this.source;
    return context.withinSlow((cu) => {
      const isSplit = compileThreads > 1 && cu.cuDriverGetVersion() >= firstSplittingDriver;
      const handle = isSplit ? cu.cuModuleLoadDataEx(offer.bytes, compileThreads) : cu.cuModuleLoadData(offer.bytes);
      return this.#register(context, handle, offer);
    });
  }

  /** Call it within the context. Another thread, or another call on this one, may have loaded it meanwhile. */
  #register(context: ContextState, handle: ModuleHandle, { index, bytes }: Offer): LedgerEntry {
    if (Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes('vprintf')) context.ledger.notePrintf();
    const mine = context.own(moduleKind, handle, { code: this.entry.get('id'), image: index });
    const loaded = this.#loads.get(context) ?? this.#firstLoadIn(context) ?? mine;
    this.#loads.set(context, loaded);
    if (loaded.identity !== mine.identity) context.disown(mine);
    else if (!this.isShared) this.#logged.push(context.holdLog?.add(mine));
    return loaded;
  }

  async #loadOffThread(context: ContextState): Promise<void> {
    if (!context.retain()) throw context.ended();
    this.retain();
    const { callAsync } = context.cu[internals];
    try {
      // While a load waits for a kernel, the driver holds up every thread's launches. So the waiting is done here.
      await streamsOf(context).done();
      const loaded = await this.#loadBestImage(context);
      // The driver loads each kernel lazily, and that can wait for running kernels too.
      const module = loaded.handle as ModuleHandle;
      const loadKernel = ({ name }: KernelLayout): unknown =>
        callAsync(context.handle, 'cuModuleGetFunction', module, name).catch((failure) =>
          withReclaim(context, () => context.within((cu) => cu.cuModuleGetFunction(module, name)), { failure }),
        );
      await Promise.all(context.whileOpen(() => this.imageOf(loaded).kernels.map(loadKernel)));
    } catch (error) {
      throw this.#explain(error, context);
    } finally {
      cleanUp([() => this.release(), () => context.release()]);
    }
  }

  async #loadBestImage(context: ContextState): Promise<LedgerEntry> {
    const { callAsync } = context.cu[internals];
    const linked = this.source.link && (await link(this.source.link, context));
    const selector = new ImageSelector(this.source, context, linked);
    for (;;) {
      const { offer } = selector;
      try {
        const loading = context.whileOpen(() => callAsync(context.handle, 'cuModuleLoadData', offer.bytes));
        return await loading.then(
          (handle) => context.within(() => this.#register(context, handle, offer)),
          (failure) => withReclaim(context, () => this.#loadImage(context, offer), { failure }),
        );
      } catch (error) {
        selector.refused(error);
      }
    }
  }

  #explain(error: unknown, context: ContextState): unknown {
    if (!context.isLive) return context.ended();
    if (!(error instanceof CudaError) || error.fatal || error.code.startsWith('CU_')) return error;
    return new CudaError(error.code, `Cannot load ${this.source.name} into ${context.describe()}.\n  ${error.message}`);
  }
}
