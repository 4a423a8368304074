// The numbers that C's unsigned types hold.

/** Whether `value` is an `unsigned int`. */
export const isUint = (value: unknown): boolean => typeof value === 'number' && value >>> 0 === value;

/** Whether `value` is a size, an address or a handle that a JavaScript number holds exactly. */
export const isUint64 = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
