# shellcheck shell=bash
# `./dev worker` installs the functions worker in build/worker, unless that is up to date.

worker() {
    local sum
    hash mvn javac 2>/dev/null || install_packages default-jdk-headless maven ca-certificates
    sum=$(find worker -type f | sort | xargs cat | cksum)
    [[ $(cat build/worker/sources.sum 2>/dev/null) != "$sum" ]] || return 0
    say "Building the functions worker"
    rm -rf build/worker-maven
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Djansi.noreset=true ${MAVEN_OPTS:-}" \
        mvn --batch-mode --quiet --file worker/pom.xml package >&2
    rm -rf build/worker
    mkdir build/worker
    mv build/worker-maven/lib build/worker
    cp worker/run build/worker
    echo "$sum" >build/worker/sources.sum
}
