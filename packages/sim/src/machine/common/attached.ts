/** State that one folder keeps for each object of a lower folder, such as a device's pools. It is made on first use. */
export function attached<Owner extends object, T>(make: (owner: Owner) => T): (owner: Owner) => T {
  const values = new WeakMap<Owner, T>();
  return (owner) => {
    if (!values.has(owner)) values.set(owner, make(owner));
    return values.get(owner) as T;
  };
}
