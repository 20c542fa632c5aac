# shellcheck shell=bash
# Copies files of Debian's packages from $sysroot to $image, for $processor.
: "${processor:?}" "${sysroot:?}" "${image:?}"
tree=$sysroot/root
declare -A packages=()

# Copies a file of the tree to the same place in the image, with the links to it resolved.
take() {
    local folder package
    folder=$(realpath "$tree${1%/*}")
    [[ ! -e $image${folder#"$tree"}/${1##*/} ]] || return 0
    install -D -t "$image${folder#"$tree"}" "$tree$1"
    package=$(find "$sysroot/debian" -samefile "$(realpath "$tree$1")" -printf '%P\n')
    packages[${package%%/*}]=1
    take_needs_of "$tree$1"
}

# A library that is not among the system's, as Java's own are not, is left to the caller.
take_needs_of() {
    local name
    for name in $(readelf --program-headers "$1" | grep -oP 'interpreter: \K[^]]+'); do
        take "$name"
    done
    for name in $(readelf --dynamic "$1" | grep -oP 'NEEDED.*\[\K[^]]+'); do
        [[ $name =~ ^lib(jli|jvm|java|net|nio)\.so$ ]] || take "/usr/lib/$processor-linux-gnu/$name"
    done
}

# For the packages' licences, and for scanners of known vulnerabilities.
take_licences() {
    local package
    mkdir -p "$image/var/lib/dpkg/status.d"
    for package in "${!packages[@]}"; do
        install -D -m 644 {"$tree","$image"}"/usr/share/doc/$package/copyright"
        sed '1a Status: install ok installed' "$sysroot/debian/$package/DEBIAN/control" \
            >"$image/var/lib/dpkg/status.d/$package"
    done
}
