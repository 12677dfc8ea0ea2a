#!/usr/bin/env bash
# Sets up .venv if it is missing or out of date, then does one thing.
set -euo pipefail
cd "$(dirname "$0")"

install() { # a requirements file, if it has changed since it was last installed
    local stamp=".venv/installed-${1//\//-}"
    cmp -s "$1" "$stamp" && return
    python -m pip install --disable-pip-version-check -r "$1"
    python -m pip install --disable-pip-version-check --no-deps unityagents==0.4.0 -e .
    cp "$1" "$stamp"
}

set_up() {
    if [ ! -f .venv/bin/activate ]; then
        "${PYTHON:-python3}" -c 'import sys; sys.version_info >= (3, 11) or sys.exit(
            "Python 3.11 or later is needed. Name one, as in: PYTHON=python3.12 ./run.sh setup")'
        "${PYTHON:-python3}" -m venv .venv
    fi
    source .venv/bin/activate
    install requirements.txt
}

lint() {
    set_up
    install tests/requirements.txt
    ruff check .
    ruff format --check .
    lint-imports
}

case "${1:-}" in
setup) set_up ;;
lab)
    set_up
    exec jupyter lab --ip=127.0.0.1 Continuous_Control.ipynb "${@:2}"
    ;;
notebook)
    set_up
    echo "Running the notebook. It trains for about a minute."
    jupyter nbconvert --execute --to notebook --output-dir runs Continuous_Control.ipynb
    ;;
quick)
    lint
    pytest -n 2 --dist worksteal -m "not slow" "${@:2}"
    ;;
test)
    lint
    mypy
    pytest -n 2 --dist worksteal "${@:2}"
    ;;
*)
    echo "usage: ./run.sh notebook | lab | test | quick | setup" >&2
    exit 2
    ;;
esac
