/** The build splits a PTX file into its definitions, by name, so that a kernel's first call parses nothing. */
declare module '*.ptx' {
  const definitions: Readonly<Record<string, { readonly text: string; readonly references: readonly string[] }>>;
  export default definitions;
}
