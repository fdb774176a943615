#!/bin/sh
# unpack.sh [-m] [-a ARCHITECTURE] [-s SOURCES_LIST] FOLDER PACKAGE...
# Replaces FOLDER with the files of those Debian packages and of all that they depend on. With -m, what this system
# has installed is left out. Needs no privileges, installs nothing and runs none of the packages' scripts.
set -eu

architecture=$(dpkg --print-architecture) installed=/dev/null sources=''
while getopts ma:s: option; do
    case $option in
    m) installed=/var/lib/dpkg/status ;;
    a) architecture=$OPTARG ;;
    s) sources=$(realpath "$OPTARG") ;;
    *) exit 2 ;;
    esac
done
shift $((OPTIND - 1))
root=$(realpath -m "$1")
shift

# It outlives a failure, so that a download can go on where it stopped.
state=$root.apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
cat "$installed" >"$state/status"
cat >"$state/apt.conf" <<END
Dir::State "$state";
Dir::State::lists "lists";
Dir::State::status "$state/status";
Dir::Cache "$state";
Dir::Cache::archives "archives";
Dir::Cache::pkgcache "pkgcache.bin";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Sandbox::User "$(id -un 2>/dev/null)";
Debug::NoLocking "true";
#clear APT::Update;
END
[ "$installed" != /dev/null ] || cat >>"$state/apt.conf" <<END
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
END
[ -z "$sources" ] || cat >>"$state/apt.conf" <<END
Dir::Etc::sourcelist "$sources";
Dir::Etc::sourceparts "-";
END

apt_get() {
    apt-get -q -c "$state/apt.conf" "$@" >&2
}

apt_get -q update || echo 'bootstrap: some package sources did not answer; going on with the others' >&2
names=$("$(dirname "$0")/choose.sh" "$state/apt.conf" "$@")
[ -n "$names" ]
# shellcheck disable=SC2086
apt_get install -y --download-only --no-install-recommends $names

# apt also fetches updates of what is installed. Half of a newer glibc would not work with the other half.
dpkg-query --admindir="$state" -W -f '${db:Status-Status} ${Package} ${Architecture}\n' |
    while read -r status name kind; do
        set -- "$state/archives/$name"_*_"$kind.deb"
        [ "$status" != installed ] || [ ! -f "$1" ] || rm "$@"
    done

rm -rf "$root"
for folder in bin lib lib64 sbin; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
done
# shellcheck disable=SC2016
find "$state/archives" -name '*.deb' -print0 | xargs -0 -r -n 1 -P "$(nproc)" bash -o pipefail -c '
    dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --no-same-owner -C "$0" \
        --exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man' "$root"

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' -exec sh -c 'for link; do ln -sfn "$(
    realpath -ms --relative-to="${link%/*}" "$0$(readlink "$link")")" "$link"; done' "$root" {} +
rm -rf "$state"
