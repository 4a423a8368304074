const program = 'nvrtcProgram';
const text = 'const char *';
const texts = 'const char *const *';

/** The functions of NVRTC 12.0 that are used, with the C types of their parameters. Each returns an `nvrtcResult`. */
export const nvrtcFunctions = {
  nvrtcVersion: ['int *', 'int *'],
  nvrtcGetNumSupportedArchs: ['int *'],
  nvrtcGetSupportedArchs: ['int *'],
  nvrtcCreateProgram: ['nvrtcProgram *', text, text, 'int', texts, texts],
  nvrtcDestroyProgram: ['nvrtcProgram *'],
  nvrtcAddNameExpression: [program, text],
  nvrtcCompileProgram: [program, 'int', texts],
  nvrtcGetLoweredName: [program, text, 'const char **'],
  nvrtcGetProgramLogSize: [program, 'size_t *'],
  nvrtcGetProgramLog: [program, 'char *'],
  nvrtcGetPTXSize: [program, 'size_t *'],
  nvrtcGetPTX: [program, 'char *'],
  nvrtcGetCUBINSize: [program, 'size_t *'],
  nvrtcGetCUBIN: [program, 'char *'],
} as const;

/** The `nvrtcResult` values that are told apart, without their `NVRTC_`. */
export const NvrtcResult = {
  SUCCESS: 0,
  ERROR_BUILTIN_OPERATION_FAILURE: 7,
} as const;

/** The koffi type that passes a C type. What a function writes goes into a typed array. */
export function passedAs(type: string): string {
  if (type === texts) return 'const char **';
  if (type === program) return 'uintptr_t';
  return type === 'int' || type === text ? type : 'void *';
}
