#!/bin/sh
# unpack.sh FOLDER ARCHITECTURE RELEASE PACKAGE...: unpacks Debian's packages there, with all that they need, unless
# it has done so before. RELEASE is a code name, or - for this system's.
set -eu
umask 022 # The tests run as another user.

root=$(realpath -m "$1")
shift
request=$*
[ "$(cat "$root/.unpacked" 2>/dev/null)" != "$request" ] || exit 0
architecture=$1 release=$2
shift 2

set -- -a "$architecture" "$root" "$@"
if [ "$release" != - ]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    mkdir -p "${root%/*}"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update} $release main" \
        >"$root.list"
    set -- -s "$root.list" "$@"
fi
"$(dirname "$0")/../../scripts/unpack.sh" "$@"
rm -rf "$root/usr/lib/modules"
echo "$request" >"$root/.unpacked"
