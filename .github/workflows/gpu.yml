# Never on pull requests: they would run anybody's code on the self-hosted machine.
name: GPU

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs on one GPU would spoil each other's timings.
concurrency: gpu

jobs:
  gpu:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          package-manager-cache: false
      - run: npm run nightly -- --out "$RUNNER_TEMP/nightly" --limit-seconds 3300
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nightly
          path: ${{ runner.temp }}/nightly
          if-no-files-found: error
