name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.qt }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", qt: pyqt6}
          - {os: ubuntu-latest, python: "3.13", qt: pyside6}
          - {os: windows-latest, python: "3.12", qt: pyqt6}
          - {os: macos-latest, python: "3.12", qt: pyside6}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Give Windows an OpenGL driver
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: scripts/test
        env:
          PYTHON: python
          QT_API: ${{ matrix.qt }}

  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        script: [check, test-install, test-maskrcnn]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.script == 'test-install'
        uses: mamba-org/setup-micromamba@v2
      - run: scripts/${{ matrix.script }}
