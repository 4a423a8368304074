export default { oxc: { target: 'node20' } };
