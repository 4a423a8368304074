packages:
  - packages/*
  - apps/*
  - examples/*
  - tooling/*

# Both ship their binaries as packages, so neither needs its install script.
ignoredBuiltDependencies:
  - esbuild
  - koffi

# Every suite may import these. They are not in package.json, since npm reads that to install from git, and knows no `workspace:`.
packageExtensions:
  cu:
    dependencies:
      "@cu/module": workspace:*
      "@cu/test": workspace:*
      "@cu/testing": workspace:*
