/** The options of a test that runs on a simulated device of this profile, whichever backend the others use. */
export const on = (profile) => ({ machine: { backend: 'sim', devices: [{ profile }] } });

/** 90 for a device of sm_90. */
export const archOf = ({ computeCapability: { major, minor } }) => 10 * major + minor;
