import { checkFlag, invalid, requireOptions } from '@cu/base';
import { type Waiver, waiverOf } from './waivers.ts';

const profileNames = ['sm_75', 'sm_80', 'sm_90', 'sm_100'] as const;
const maxDevices = 64;

/**
 * A card to simulate, with the limits of a T4, an A100, an H100 or a B200.
 *
 * | profile | the limits of | multiprocessors | threads and blocks on each | most shared memory for a block |
 * |---|---|---|---|---|
 * | `sm_75` | T4 | 40 | 1,024 and 16 | 64 KiB |
 * | `sm_80` | A100 | 108 | 2,048 and 32 | 163 KiB |
 * | `sm_90` | H100 | 132 | 2,048 and 32 | 227 KiB |
 * | `sm_100` | B200 | 148 | 2,048 and 32 | 227 KiB |
 *
 * Each device refuses PTX for a newer target, and launches beyond its limits, as the driver does. Arithmetic is the
 * same on all of them, and any two can be peers. To test a fallback, write a device as
 * `{ profile: 'sm_75', memoryPools: false, peerAccess: false }`.
 */
export type ProfileName = (typeof profileNames)[number];

/** A device that may lack a feature, for testing what a program does without it. */
export interface DeviceOptions {
  /** Default: `sm_90`. */
  readonly profile?: ProfileName;
  /** Whether it has stream-ordered memory pools. Default: true. */
  readonly memoryPools?: boolean;
  /** Whether it can be a peer of other devices. Default: true. */
  readonly peerAccess?: boolean;
}

/** What kind of machine to simulate. */
export interface SimulatorOptions {
  /** Its devices, from 1 to 64: a count of `sm_90` cards, or a list such as `['sm_75', 'sm_90']`. Default: 1. */
  readonly devices?: number | readonly (ProfileName | DeviceOptions)[];
  /** Picks among the orders that CUDA allows. Default: 0, with which a wait runs only the work that it needs. */
  readonly seed?: number;
  /** The memory of each device. It costs the host nothing until it is used. Default: 4 GiB. */
  readonly memoryBytes?: number;
  /** Whether bugs that a GPU lets pass are thrown, as errors with a `CU_SIM_` code. Default: true. */
  readonly checks?: boolean;
  /** Findings that are known and are not to be thrown, each by its code, kernel and line. Default: none. */
  readonly waive?: readonly Waiver[];
  /** How many instructions the threads of one launch may run between them before it is ended. Default: 10^10. */
  readonly instructionBudget?: number;
  /** Whether it records what runs on its streams, for `trace()`. Default: false. */
  readonly trace?: boolean;
  /**
   * Whether `CUDA_VISIBLE_DEVICES` hides and orders its devices. Default: false, but true under `@cu/sim/register`.
   *
   * Under `@cu/sim/register`, `CUDA_VISIBLE_DEVICES` picks among the machine's devices by the driver's rules, and is
   * read at the first use of CUDA. A machine that code describes, by `simulator()` or the test fixture, keeps all its
   * devices, since the variable is then about the host's real GPUs.
   *
   * | value, with `CU_SIM_DEVICES=4` | the program sees |
   * |---|---|
   * | `2,1` | Devices 2 and 1, as ordinals 0 and 1 |
   * | `0,2,-1,1` | Devices 0 and 2: an entry that names no device ends the list |
   * | `GPU-00000003` | Device 3, whose UUID is `GPU-00000003-0000-4000-8000-000000000000`. Any prefix that fits one device will do |
   * | Empty, or `7` | `CUDA_ERROR_NO_DEVICE` |
   * | `1,1` | `CUDA_ERROR_INVALID_DEVICE` |
   */
  readonly obeyVisibleDevices?: boolean;
}

/** A device's options, checked and complete. */
export type DeviceSettings = Required<DeviceOptions>;

/** The options, checked and complete. */
export interface Settings extends Required<SimulatorOptions> {
  readonly devices: readonly DeviceSettings[];
}

interface Option<T> {
  readonly variable: string | undefined;
  readonly fallback: T;
  readonly expected: string;
  readonly hints?: readonly string[];
  accepts(value: unknown): boolean;
  /** Reads the variable's text. Text that means nothing gives a value that is not accepted. */
  parse(text: string): unknown;
}

function wholeNumber(variable: string, fallback: number, min: number, max: number): Option<number> {
  return {
    variable,
    fallback,
    expected: `a whole number from ${min} to ${max}`,
    accepts: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    parse: Number,
  };
}

const booleans = new Map(Object.entries({ 1: true, true: true, 0: false, false: false }));

function flag(variable: string | undefined, fallback: boolean): Option<boolean> {
  return {
    variable,
    fallback,
    expected: 'true or false',
    accepts: (value) => typeof value === 'boolean',
    parse: (text) => booleans.get(text),
  };
}

const deviceCount = wholeNumber('CU_SIM_DEVICES', 1, 1, maxDevices);

const options: { readonly [Name in keyof Settings]: Option<SimulatorOptions[Name]> } = {
  devices: {
    ...deviceCount,
    hints: [`It can also be a list of that many profiles, from among ${profileNames.join(', ')}.`],
    accepts: (value) => deviceCount.accepts(Array.isArray(value) ? value.length : value),
    parse(text) {
      const names = text.split(',').map((name) => name.trim());
      return names.every(isProfileName) ? names : Number(text);
    },
  },
  seed: wholeNumber('CU_SIM_SEED', 0, 0, Number.MAX_SAFE_INTEGER),
  memoryBytes: wholeNumber('CU_SIM_MEMORY_BYTES', 4 * 2 ** 30, 512, 2 ** 40),
  instructionBudget: wholeNumber('CU_SIM_INSTRUCTION_BUDGET', 1e10, 1, Number.MAX_SAFE_INTEGER),
  // Its variable names a file, which is for `register` to write.
  trace: flag(undefined, false),
  obeyVisibleDevices: flag(undefined, false),
  waive: {
    variable: 'CU_SIM_WAIVE',
    fallback: [],
    expected: 'a list of waivers',
    hints: ['In JSON, one is [{"code": "CU_SIM_DATA_RACE", "kernel": "scan", "line": 12}].'],
    accepts: Array.isArray,
    parse(text) {
      try {
        return JSON.parse(text);
      } catch {
        return undefined;
      }
    },
  },
  checks: flag('CU_SIM_CHECKS', true),
};

/** The names of the simulator's options. */
export const optionNames = Object.keys(options);

function isProfileName(name: unknown): name is ProfileName {
  return profileNames.includes(name as ProfileName);
}

function deviceSettingsOf(given: ProfileName | DeviceOptions, ordinal: number): DeviceSettings {
  const owner = `Simulated device ${ordinal}`;
  const device = typeof given === 'string' ? { profile: given } : given;
  requireOptions(owner, device, ['profile', 'memoryPools', 'peerAccess']);
  const { profile = 'sm_90', memoryPools = true, peerAccess = true } = device;
  if (!isProfileName(profile)) throw invalid(owner, `one of ${profileNames.join(', ')} for "profile"`, profile);
  checkFlag(owner, 'memoryPools', memoryPools);
  checkFlag(owner, 'peerAccess', peerAccess);
  return { profile, memoryPools, peerAccess };
}

/** Checks the options, and fills in the defaults. */
export function settingsOf(given: SimulatorOptions): Settings {
  requireOptions('The simulator', given, optionNames);
  const entries = Object.entries(options).map(([name, { fallback, expected, hints = [], accepts }]) => {
    const { [name as keyof Settings]: value = fallback } = given;
    if (accepts(value)) return [name, value];
    throw invalid('The simulator', `${expected} for "${name}"`, value, ...hints);
  });
  const { devices, waive, ...rest } = Object.fromEntries(entries) as Required<SimulatorOptions>;
  const list = typeof devices === 'number' ? Array<DeviceOptions>(devices).fill({}) : devices;
  return { ...rest, devices: Array.from(list, deviceSettingsOf), waive: Array.from(waive, waiverOf) };
}

/** The options of a machine that the environment describes. A `CU_SIM_*` variable that is empty counts as unset. */
export function optionsFromEnvironment(env: NodeJS.ProcessEnv): SimulatorOptions {
  const entries = Object.entries(options).flatMap(([name, { variable, expected, hints = [], accepts, parse }]) => {
    const text = variable && env[variable]?.trim();
    if (!variable || !text) return [];
    const value = parse(text);
    if (accepts(value)) return [[name, value]];
    throw invalid(variable, expected, text, ...hints);
  });
  return { ...Object.fromEntries(entries), obeyVisibleDevices: true };
}
