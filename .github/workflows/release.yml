name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { system: linux, runner: ubuntu-24.04, narrow: i686-unknown-linux-gnu }
          - { system: linux, runner: ubuntu-24.04-arm }
          - { system: windows, runner: windows-2022, narrow: i686-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install Rust, with any target for 32-bit programs
        run: |
          rustup toolchain install 1.95.0 --profile minimal ${{ matrix.narrow && format('--target {0}', matrix.narrow) || '' }}
          rustup default 1.95.0
      - run: scripts/release ${{ matrix.system }}
      - name: Install the wheel, and run it
        run: |
          python -m venv "$RUNNER_TEMP/trial"
          export PATH="$(cd "$RUNNER_TEMP/trial" && pwd)/${{ matrix.system == 'windows' && 'Scripts' || 'bin' }}:$PATH"
          python -m pip install target/dist/*.whl
          python -m clscope --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}-${{ runner.arch }}
          path: target/dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./clscope-*
        env:
          GH_TOKEN: ${{ github.token }}
