"""Writes the cases that have been recorded to a file."""

import subprocess

import cases


def save(path):
    # Python has no Brotli, whose long window makes the file half of what gzip would.
    compress = "process.stdin.pipe(zlib.createBrotliCompress()).pipe(process.stdout)"
    packed = subprocess.run(["node", "-e", compress], input=cases.recording(), stdout=subprocess.PIPE, check=True).stdout
    path.write_bytes(packed)
    print(f"Recorded {len(cases.cases)} cases in {len(packed)} bytes.")
