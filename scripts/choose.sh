#!/bin/sh
# choose.sh APT_CONFIGURATION PACKAGE...: prints the names to give to apt. Of A|B that is the first that it has.
set -eu

configuration=$1
shift
known=$(echo "$@" | tr '|' ' ' | LC_ALL=C xargs apt-cache -c "$configuration" policy |
    awk '/^[^ ]/ { sub(/:.*/, ""); name = $0 } /^  Candidate: [0-9]/ { print name }')
for choices; do
    for name in $(echo "$choices" | tr '|' ' '); do
        echo "$known" | grep -qxF "$name" && echo "$name" && continue 2
    done
    echo "bootstrap: this distribution has no $name; going on without it" >&2
done
