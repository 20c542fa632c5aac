# shellcheck shell=bash
# `./dev fresh` and `./dev test arm64`: Geminga on other systems than this one.

# fresh RELEASE COMPILER [SUITE...]: the README's two commands, on what is committed.
fresh() {
    (($# >= 2)) || die "fresh takes a Debian release and a compiler, as in: fresh trixie clang"
    ((EUID == 0)) || die "fresh needs root, for debootstrap"
    local base=build/roots/$1 tree=build/roots/$1-$2
    install_packages debootstrap git util-linux mount
    if [[ ! -d $base ]]; then
        say "Making a fresh Debian $1"
        rm -rf "$base.draft"
        debootstrap --variant=minbase "$1" "$base.draft" >/dev/null
        mv "$base.draft" "$base"
    fi
    rm -rf "$tree"
    cp --archive "$base" "$tree"
    # It must trust the mirrors that this system does.
    [[ ! -d /usr/local/share/ca-certificates ]] ||
        cp -r /usr/local/share/ca-certificates "$tree/usr/local/share"
    cp /etc/hosts "$tree/etc"
    git clone --quiet "file://${root:?}" "$tree/geminga"
    CC=$2 unshare --mount --pid --fork --kill-child tests/platforms/enter "$tree" "${@:3}"
    rm -rf "$tree"
    say "Passed on a fresh Debian $1 with $2"
}

# Runs the end-to-end suite on the arm64 program, and moves stores between the two programs.
test_arm64() {
    [[ $(uname -m) == x86_64 ]] || die "the arm64 suite emulates, and so runs on x86_64"
    install_python_packages tests/requirements.txt
    install_packages openssl
    install_s3_server
    ./dev package
    local emulated=$root/build/aarch64/geminga
    # shellcheck disable=SC2016 # The script fills these in.
    printf '#!/bin/sh\nexec %q -0 "$0" %q "$@"\n' "$(command -v qemu-aarch64)" \
        "$root/build/dist/geminga-linux-aarch64" >"$emulated"
    chmod +x "$emulated"
    GEMINGA=$emulated "${venv:?}/bin/pytest" --quiet --numprocesses 2 -r fs \
        -m 'not native' tests/platforms tests/e2e/python
}
