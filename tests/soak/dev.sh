# shellcheck shell=bash
# `./dev soak [--races] [--minutes N]`

soak() {
    local folder=build
    install_python_packages tests/requirements.txt
    if [[ ${1:-} == --races ]]; then
        folder=build/races
        compile $folder -DGEMINGA_RACES=ON
    else
        build
    fi
    GEMINGA=$PWD/$folder/geminga PYTHONPATH=tests/e2e/python "${venv:?}/bin/python" \
        tests/soak/soak.py "$@"
}
