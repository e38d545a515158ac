name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # The tests make namespaces and other users, and mount in them.
      options: --init --privileged
    steps:
      - name: Install what a checkout needs
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git zstd
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - name: Test and lint
        run: git config --global --add safe.directory '*' && .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
