# shellcheck shell=bash
# `./dev fuzz [--quick | --seconds N] [TARGET...]`. docs/developing.md says what each target reads.

# How many changed copies of each seed a quick run tries.
declare -A fuzz_changes=(
    [frames]=8 [routes]=1 [init]=4 [objects]=20
    [batches]=400 [packing]=2000 [names]=400 [conf]=8 [schemas]=400 [filters]=400 [forms]=400
)

fuzz_for() {
    local target=$1 seconds=$2 corpus=build/fuzz/corpus/$1
    mkdir -p "$corpus"
    build/fuzz/tests/fuzz/fuzz_seeds seeds "$target" "$corpus"
    FUZZ_TARGET=$target build/fuzz/tests/fuzz/fuzz "$corpus" -max_total_time="$seconds" \
        -max_len=4096 -len_control=0 -timeout=20 -close_fd_mask=2 \
        -artifact_prefix="build/fuzz/$target-" 2>"build/fuzz/$target.log" || {
        grep -aE -A12 -m1 'ERROR|runtime error' "build/fuzz/$target.log" >&2
        say "The target $target has failed: see build/fuzz/$target.log"
        return 1
    }
    grep -a DONE "build/fuzz/$target.log"
}

fuzz() {
    local seconds=60 target targets=()
    while (($#)); do
        case $1 in
        --quick) seconds=0 ;;
        --seconds) seconds=$2 && shift ;;
        *)
            [[ -v fuzz_changes[$1] ]] || die "there is no target '$1'. There are: ${!fuzz_changes[*]}"
            targets+=("$1")
            ;;
        esac
        shift
    done
    ((${#targets[@]})) || targets=("${!fuzz_changes[@]}")
    export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=print_stacktrace=1

    if ((seconds == 0)); then
        build_sanitized
        ninja -C build/sanitized fuzz_seeds >&2
        for target in "${targets[@]}"; do
            build/sanitized/tests/fuzz/fuzz_seeds replay "$target" "${fuzz_changes[$target]}" \
                2>build/fuzz.log || { tail -n 60 build/fuzz.log >&2 && die "$target has failed"; }
        done
        return
    fi
    install_packages clang libclang-rt-14-dev libcriterion-dev
    dependencies
    cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
        -DGEMINGA_TESTS=ON -DGEMINGA_SANITIZE=ON -DGEMINGA_FUZZ=ON >/dev/null
    ninja -C build/fuzz fuzz fuzz_seeds >&2
    local failed=0
    for target in "${targets[@]}"; do fuzz_for "$target" "$seconds" || failed=1; done
    return $failed
}
