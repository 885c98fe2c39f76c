# The quick tests. Linux runs all of them with the lints; the others run those that need no Debian package.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    env:
      RUSTUP_TOOLCHAIN: "1.95.0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup component add rustfmt clippy
      - run: .ci/run

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    env:
      PYTHONUTF8: "1"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked && cargo test --locked
      - run: python -m pip install numpy onnx onnxruntime pillow pytest
      - name: Test the program on each format
        run: |
          export OPSCOPE=target/debug/opscope${{ runner.os == 'Windows' && '.exe' || '' }}
          python -m pytest tests/python/test_{costs,diff,edit,entries,keras,openvino,parts,shapes,stablehlo,tensorflow,weights}.py
