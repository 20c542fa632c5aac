# shellcheck shell=bash
# `./dev torture [--quick] [TRIAL...]`. docs/developing.md says what each trial shows.

# How many seeds a trial gets, or for `power` how many points: in a quick run, and in a full one.
declare -A torture_seeds=(
    [power]='1000 100000' [failures]='1 4' [sabotage]='1 3' [flips]='2 20' [cuts]='2 6'
    [histories]='10 500' [clusters]='40 1000' [random]='0 2000'
    [stale]='1 10' [trees]='1 20' [holes]='1 4' [segments]='1 100'
)

torture_trial() {
    local trial=$1 counts
    if [[ $trial == disk ]]; then
        # A mount namespace of its own lets anyone mount a small tmpfs, which goes when it ends.
        local unshare=(unshare --mount)
        ((EUID == 0)) && "${unshare[@]}" true 2>/dev/null || unshare+=(--map-root-user)
        "${unshare[@]}" true || die "the disk trial needs user namespaces, or root"
        "${unshare[@]}" "${venv:?}/bin/pytest" --quiet tests/torture/test_disk.py
        return
    fi
    read -ra counts <<<"${torture_seeds[$trial]}"
    local seeds=${counts[torture_full]}
    if [[ $trial == power ]] && ((torture_full)); then
        build/sanitized/tests/torture power "${GEMINGA_SEED:-1}" "${counts[0]}" >/dev/null
        build/torture/tests/torture power "${GEMINGA_SEED:-1}" "$seeds"
    elif [[ $trial != random ]]; then
        build/sanitized/tests/torture "$trial" "${GEMINGA_SEED:-1}" "$seeds"
    elif ((seeds > 0)); then
        GEMINGA_SEEDS=$seeds build/sanitized/tests/sim_tests --jobs 1 --filter 'random*/*'
        echo "The simulator's random tests: $seeds seeds each"
    fi
}

torture() {
    local word trials=() torture_full=1
    for word; do
        if [[ $word == --quick ]]; then
            torture_full=0
        elif [[ $word == disk || -v torture_seeds[$word] ]]; then
            trials+=("$word")
        else
            die "there is no trial '$word'. There are: disk ${!torture_seeds[*]}"
        fi
    done
    # The longest first.
    ((${#trials[@]})) || trials=(power random failures histories clusters disk segments flips trees stale holes cuts sabotage)

    build_sanitized
    ninja -C build/sanitized torture >&2
    if ((torture_full)) && [[ " ${trials[*]} " == *' power '* ]]; then
        # The linker cannot wrap a function that link-time optimisation has inlined.
        [[ -f build/torture/build.ninja ]] || cmake -S . -B build/torture -G Ninja --log-level=WARNING \
            -DGEMINGA_TESTS=ON -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF >/dev/null
        ninja -C build/torture torture >&2
    fi
    [[ " ${trials[*]} " != *' disk '* ]] || install_python_packages tests/requirements.txt
    export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=print_stacktrace=1:exitcode=3
    export GEMINGA=${GEMINGA:-$PWD/build/sanitized/geminga}

    say "Trials: ${trials[*]}"
    local trial running=0 failed=0
    for trial in "${trials[@]}"; do
        if ((running++ >= $(nproc))); then
            wait -n || failed=1
            running=$((running - 1))
        fi
        torture_trial "$trial" &
    done
    while ((running-- > 0)); do wait -n || failed=1; done
    ((!failed)) || die "a trial has failed"
    say "Passed: ${trials[*]}"
}
