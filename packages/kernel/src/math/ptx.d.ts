/** The build puts the text of a PTX file into the bundle. */
declare module '*.ptx' {
  const text: string;
  export default text;
}
