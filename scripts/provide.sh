#!/bin/sh
# provide.sh FOLDER PACKAGE...: gets the Debian packages that this system lacks. Root installs them; for anyone else
# they are unpacked in FOLDER. A|B means the first that the distribution has. COMMAND=PACKAGE is left alone when the
# command is on PATH, for the user that tests run as.
set -eu

here=$(dirname "$0")
folder=$(realpath -m "$1")
shift

say() {
    printf 'bootstrap: %s\n' "$*" >&2
}

# The tests give up root, and with it the tools in root's home.
as_tester() {
    if [ "$(id -u)" = 0 ] && setpriv --reuid=65534 true 2>/dev/null; then
        setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
    else
        "$@"
    fi
}

is_present() {
    case $1 in
    *=*) as_tester sh -c "command -v ${1%=*}" >/dev/null ;;
    *) echo "$1" | tr '|' ' ' | xargs dpkg-query -s 2>/dev/null | grep -q '^Status: .* ok installed' ;;
    esac
}

apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@" >&2
}

install() {
    say "installing $*"
    apt_get update || say 'some package sources did not answer; going on with the others'
    # shellcheck disable=SC2046
    apt_get install -y --no-install-recommends $("$here/choose.sh" /dev/null "$@")
}

# The folder is made anew, with what earlier commands have asked for as well.
unpack() {
    case $folder in *[\'\"\\\$:\;,\|\&]*)
        say "packages cannot work from $folder: search paths cannot hold any of ' \" \\ \$ : ; , | &"
        exit 1
        ;;
    esac
    mkdir -p "$folder"
    exec 9<"$folder"
    flock 9 || true
    before=$(cat "$folder/packages" 2>/dev/null) || true
    after=$(echo "$folder" && { echo "$before" | sed 1d && printf '%s\n' "$@"; } | LC_ALL=C sort -u)
    [ "$after" != "$before" ] || return 0
    say "unpacking in $folder: $*"
    # shellcheck disable=SC2046
    "$here/unpack.sh" -m "$folder/root" patchelf $(echo "$after" | sed 1d)
    rm -f "$folder/packages"
    "$here/relocate.sh" "$folder"
    echo "$after" >"$folder/packages"
}

missing=''
for entry; do
    is_present "$entry" || missing="$missing ${entry#*=}"
done
# shellcheck disable=SC2086
if [ -z "$missing" ]; then
    exit 0
elif [ "$(id -u)" = 0 ]; then
    install $missing
else
    unpack $missing
fi
