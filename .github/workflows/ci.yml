name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: make lint
      - name: Check that nothing is used which Windows lacks
        run: .venv/bin/mypy --platform win32

  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11"}
          - {os: ubuntu-latest, python: "3.13"}
          - {os: macos-latest, python: "3.12"}
          - {os: windows-latest, python: "3.12"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install --editable '.[all,dev]'
      - run: python -m pytest --numprocesses=auto --dist=worksteal
        env:
          # For the tests' own files. The job `installed` runs bayplan without it.
          PYTHONUTF8: "1"

  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: python -m pip install build
      - run: python -m build
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist, if-no-files-found: error}

  installed:
    needs: wheel
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - run: python -m pip install dist/*.whl pipx uv
      - name: The wheel, with processes of its own and a report in each format
        run: |
          bayplan fail -c examples/shop/cluster.yaml --each kubernetes.io/hostname --workers 2 \
            --report answer.txt --report answer.json --report answer.md --report answer.html
          test -s answer.html
      - name: pipx and uvx, from a git URL
        run: |
          url=$(python -c 'import pathlib; print("git+" + pathlib.Path.cwd().as_uri())')@$GITHUB_SHA
          pipx run --spec "$url" bayplan plan -c examples/shop/cluster.yaml
          uvx --from "$url" bayplan plan -c examples/shop/cluster.yaml
      - id: action
        name: The action, on a release that does not fit
        uses: ./
        with:
          args: plan -c examples/shop/cluster.yaml -f examples/shop/release.yaml
          name: ${{ matrix.os }}
          comment: false
          fail-on: none
      - run: test "$VERDICT" = blocked
        env:
          VERDICT: ${{ steps.action.outputs.verdict }}

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: docker build --file deploy/Dockerfile --tag bayplan .
      - run: docker run --rm --interactive --network none bayplan plan -c - < examples/shop/cluster.yaml
