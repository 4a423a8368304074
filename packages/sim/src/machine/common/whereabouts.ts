/** Where a call comes from. A `Caller`'s `site` changes with each call, so whatever outlasts the call keeps a copy. */
export interface Whereabouts {
  /** The thread: "the main thread". */
  readonly name: string;
  /** The program's `path:line:column`. Only with checks on, and for the functions in `sited` (transport/wire.ts). */
  readonly site?: string | undefined;
}

/** What follows "made on" or "freed on" in a message: "the main thread at /app/main.js:12:5". */
export function whereabouts({ name, site }: Whereabouts): string {
  return site ? `${name} at ${site}` : name;
}
