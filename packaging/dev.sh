# shellcheck shell=bash
# `./dev package [PROCESSOR...]`. docs/developing.md says how each package is made.

dist=${root:?}/build/dist

# The packages whose code is part of a self-contained program.
linked_in=(libc6 libcrypt1 'libuv1*' 'libssl3*' 'libcurl4*' liblmdb0 libjansson4 libisal2
    libprotobuf-c1 liblz4-1 libzstd1 zlib1g libpcre2-8-0 libcjose0 libwslay1)

is_native() { [[ $1 == "$(uname -m)" ]]; }

# make_sysroot PROCESSOR: unpacks the libraries and the image's tools in build/PROCESSOR/sysroot.
# It starts over when the way to make it has changed, or a week has passed.
make_sysroot() {
    local folder=build/$1/sysroot packages recipe
    [[ $1 =~ ^(x86_64|aarch64)$ ]] || die "there are packages for x86_64 and aarch64, and not for '$1'"
    grep -qsx ID=debian /etc/os-release ||
        die "the packages are made of Debian's, and so on Debian. Elsewhere, use ./dev build"
    dependencies
    is_native "$1" || install_packages "gcc-${1/_/-}-linux-gnu" qemu-user
    read -ra packages <<<"$(library_packages) bash busybox curl"
    recipe=$(cat - packaging/{sysroot,archives} <<<"${packages[*]} $(date +%G-%V)" | sha256sum)
    [[ $(cat "$folder/recipe" 2>/dev/null) != "$recipe" ]] || return 0
    say "Unpacking the libraries for $1"
    rm -rf "build/$1"
    packaging/sysroot "$1" "$folder" "${packages[@]}"
    echo "$recipe" >"$folder/recipe"
}

# compile_for PROCESSOR NAME [CMAKE FLAGS]: builds in build/PROCESSOR/NAME.
compile_for() {
    compile "build/$1/$2" --toolchain "$root/build/$1/sysroot/toolchain.cmake" "${@:3}"
}

# compile_shared PROCESSOR: builds the program that uses shared libraries, and prints its folder.
compile_shared() {
    if is_native "$1"; then
        build && echo build
    else
        compile_for "$1" shared && echo "build/$1/shared"
    fi
}

package_program() {
    local sysroot=build/$1/sysroot
    install_packages dpkg-dev nasm
    [[ -e $sysroot/archives ]] || packaging/archives "$1" "$sysroot"
    touch "$sysroot/archives"
    compile_for "$1" static -DGEMINGA_STATIC=ON
    "$1-linux-gnu-strip" -o "$dist/geminga-linux-$1" "build/$1/static/geminga"
}

package_deb() {
    local folder
    install_packages dpkg-dev gettext-base
    folder=$(compile_shared "$1")
    packaging/deb "$folder" "build/$1/sysroot" "$dist"
    ! is_native "$1" || cp "$dist"/geminga_*_"$(dpkg --print-architecture)".deb build
}

# image_files PROCESSOR FOLDER: also takes Docker's names for the processors.
image_files() {
    local processor=${1/amd64/x86_64} folder
    processor=${processor/arm64/aarch64}
    make_sysroot "$processor"
    install_packages ca-certificates
    folder=$(compile_shared "$processor")
    docker/assemble "$processor" "$folder/geminga" "build/$processor/sysroot" "$2"
}

# worker_image_files PROCESSOR FOLDER
worker_image_files() {
    local processor=${1/amd64/x86_64}
    processor=${processor/arm64/aarch64}
    install_packages binutils
    ./dev worker
    packaging/sysroot "$processor" "build/$processor/java" default-jre-headless
    docker/assemble-worker "$processor" build/worker "build/$processor/java" "$2"
}

# The jar takes the programs and the notices that are in build/dist.
package_maven() {
    install_packages default-jdk-headless maven
    rm -rf build/junit "$dist/maven"
    MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn --batch-mode --quiet \
        --file packaging/java/pom.xml "-DaltDeploymentRepository=dist::file://$dist/maven" deploy
}

# print_notices PROCESSOR: what must accompany a self-contained program.
print_notices() {
    local pattern package
    cat NOTICE
    for pattern in "${linked_in[@]}"; do
        for package in "build/$1/sysroot/debian/"$pattern; do
            [[ $package != *-dev ]] || continue
            printf '\n== Debian package %s, version %s\n\n' "${package##*/}" \
                "$(sed -n 's/^Version: //p' "$package/DEBIAN/control")"
            cat "build/$1/sysroot/root/usr/share/doc/${package##*/}/copyright"
        done
    done
    tail --verbose --lines +1 /usr/share/common-licenses/{Apache-2.0,LGPL-2.1}
}

# package_wheel PROCESSOR: needs the program and NOTICE in build/dist.
package_wheel() {
    install_python_packages packaging/python/requirements.txt
    GEMINGA_WHEEL_PROGRAM=$dist/geminga-linux-$1 \
        "${venv:?}/bin/python" -m hatchling build --target wheel --directory "$dist" >/dev/null
}

# package_go PROCESSOR...: lays out build/dist/go for GOPROXY, with the programs in the module.
package_go() {
    local -A goarch=([x86_64]=amd64 [aarch64]=arm64)
    local module=geminga.invalid/gemingatest processor version
    version=v$(grep -oP 'GEMINGA_VERSION "\K[^"]+' base/version.h)
    local files=build/go/$module@$version proxy=$dist/go/$module/@v
    install_packages zip
    rm -rf build/go "$proxy"
    mkdir -p "$files" "$proxy"
    cp packaging/go/{go.mod,*.go} "$dist"/{LICENSE,NOTICE} "$files"
    rm "$files"/*_test.go
    for processor; do
        cp "$dist/geminga-linux-$processor" "$files"
        sed "s/PROCESSOR/$processor/" packaging/go/embed.go.in \
            >"$files/embed_linux_${goarch[$processor]}.go"
    done
    (cd build/go && zip --quiet --recurse-paths --no-dir-entries -X "$proxy/$version.zip" .)
    rm -r build/go
    cp packaging/go/go.mod "$proxy/$version.mod"
    echo "{\"Version\": \"$version\"}" >"$proxy/$version.info"
    echo "$version" >"$proxy/list"
}

package() {
    local processor processors=("$@")
    (($#)) || processors=(x86_64 aarch64)
    for processor in "${processors[@]}"; do make_sysroot "$processor"; done
    rm -rf "$dist" build/geminga_*.deb
    mkdir -p "$dist"
    for processor in "${processors[@]}"; do
        say "Packaging for $processor"
        package_program "$processor"
        package_deb "$processor"
    done
    print_notices "${processors[0]}" >"$dist/NOTICE"
    cp LICENSE "$dist"
    package_maven
    for processor in "${processors[@]}"; do package_wheel "$processor"; done
    package_go "${processors[@]}"
    (cd "$dist" && find . -type f -printf '%P\n' | sort | xargs sha256sum) >build/SHA256SUMS
    mv build/SHA256SUMS "$dist"
    say "The packages are in build/dist"
}
