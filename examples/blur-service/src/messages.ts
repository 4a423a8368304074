// What passes between the server, a GPU's process, and the lanes of that process.

/** An image to blur. */
export interface Job {
  readonly png: Uint8Array;
  readonly sigma: number;
}

/** The blurred image, or what was wrong with the one that was sent. */
export type Outcome = { readonly png: Uint8Array } | { readonly status: number; readonly message: string };

/** What a GPU's process uses: of the host, and of its device (with whatever else runs there). */
export interface Memory {
  readonly hostBytes: number;
  readonly deviceBytes: number;
}

/** From the server to a GPU's process. */
export interface Order {
  readonly lane: number;
  readonly job: Job;
}

/** From a GPU's process to the server. The first `alive` says that it is ready. */
export type Report =
  | { readonly kind: 'alive'; readonly memory: Memory }
  | { readonly kind: 'done'; readonly lane: number; readonly outcome: Outcome }
  | { readonly kind: 'broken'; readonly reason: string };
