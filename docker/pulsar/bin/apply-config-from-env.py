#!/bin/bash
# Writes environment variables into conf files. The name is Pulsar's; the image has no Python.
#
# A plain variable applies if the file has its key, even as a `#key=` comment. One with the prefix
# always applies, and wins. Values are never printed, since some are secrets.
set -euo pipefail

prefix=PULSAR_PREFIX_
files=()
while (($#)); do
    case $1 in
    --prefix) prefix=${2:?--prefix needs a value} && shift ;;
    --prefix=*) prefix=${1#*=} ;;
    *) files+=("$1") ;;
    esac
    shift
done
if ((${#files[@]} == 0)); then
    echo "Usage: ${0##*/} [--prefix PREFIX] FILE..." >&2
    exit 1
fi

# awk sees the names with dots and dashes too, which a shell does not take for variables.
# shellcheck disable=SC2016
program='
function set(key, value) {
    gsub(/^[ \t\r\n]+|[ \t\r\n]+$/, "", value)
    gsub(/\\/, "&&", value)
    gsub(/\r?\n/, "\\\n", value)
    if (!(key in place))
        place[key] = ++count
    lines[place[key]] = key "=" value
    print "[" FILENAME "] Applying config " key >"/dev/stderr"
}
{
    lines[++count] = $0
    key = $0
    sub(/^\357\273\277/, "", key)
    if (sub(/[ \t]*=.*/, "", key)) {
        sub(/^[ \t]*#?[ \t]*/, "", key)
        place[key] = count
    }
}
END {
    for (name in ENVIRON)
        if (name in place)
            set(name, ENVIRON[name])
    for (name in ENVIRON)
        if (index(name, prefix) == 1)
            set(substr(name, length(prefix) + 1), ENVIRON[name])
    for (i = 1; i <= count; i++)
        print lines[i]
}'

for file in "${files[@]}"; do
    if [[ -f $file && ! -w $file ]]; then
        echo "[$file] Left as it is, being read-only. The broker reads the environment itself"
        continue
    fi
    text=$(awk -v prefix="$prefix" "$program" "$file")
    # In place, since the file may be a mount of its own.
    printf '%s\n' "$text" >"$file"
done
