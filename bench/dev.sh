# shellcheck shell=bash
# `./dev bench [FLAGS]`. bench/README.md has the method.

# install_go_program NAME PACKAGE@VERSION
install_go_program() {
    [[ ! -x $bench_peers/$1 ]] || return 0
    say "Building $1"
    has_go && GOBIN=$bench_peers go install "$2"
}

# A peer that cannot be installed is left for the benchmark to report as missing.
install_peers() {
    (install_packages default-jdk-headless maven) || say "Java could not be installed"
    (install_java_for_pulsar_5) || say "Java 21 could not be installed"
    (install_packages redis-server redis-tools) || say "Redis could not be installed"
    (install_s3_server) || say "SeaweedFS could not be installed"
    if ! install_go_program nats-server github.com/nats-io/nats-server/v2@v2.15.0 ||
        ! install_go_program nats github.com/nats-io/natscli/nats@v0.5.0; then
        say "NATS could not be built: it needs a newer Go than Debian's"
    fi
}

bench() {
    local bench_peers=${root:?}/build/peers
    (
        cd "$root" || exit
        install_packages python3 openssl curl
        if [[ ! " $* " =~ \ (-h|--help|--list|--report)\  ]]; then
            install_peers
            build
        fi
    )
    PATH=$bench_peers:$PATH PYTHONPATH=$root/tests/pulsar exec python3 "$root/bench/measure.py" "$@"
}
