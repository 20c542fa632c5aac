# shellcheck shell=bash
# The part of ./dev that runs other projects' tests.

# conformance [go | pulsar | pulsar5] [FLAGS]
conformance() {
    local suite=go script
    if [[ ${1:-} =~ ^(go|pulsar|pulsar5)$ ]]; then
        suite=$1
        shift
    fi
    install_packages python3 util-linux iproute2 mount
    if [[ $suite == go ]]; then
        has_go || die "the conformance suite needs Go 1.21 or later on the PATH"
        script=(tests/conformance/go/client_tests.py)
    else
        install_packages default-jdk-headless maven
        [[ $suite == pulsar ]] || install_java_for_pulsar_5
        script=(tests/conformance/pulsar/broker_tests.py "$suite")
    fi
    [[ -n ${GEMINGA:-} ]] || build_sanitized
    ASAN_OPTIONS=abort_on_error=1 PYTHONPATH=tests/conformance:tests/pulsar \
        python3 "${script[@]}" --binary "${GEMINGA:-build/sanitized/geminga}" "$@"
}
