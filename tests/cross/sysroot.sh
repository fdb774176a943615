#!/bin/sh
# sysroot.sh FOLDER: unpacks Debian's arm64 libraries there. Needs no privileges and installs nothing.
set -eu

packages='libc6-dev libstdc++6 libunwind-dev libdw-dev libelf-dev libiberty-dev libzstd-dev zlib1g-dev
          libxxhash-dev check dash sqlite3'
root=$(realpath -m "$1")
state=$root/var/apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
: >"$state/status"

apt_get() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" "$@"
}

apt_get update || echo 'some package sources did not answer; going on with the others' >&2
# shellcheck disable=SC2086
apt_get install -y --download-only --no-install-recommends $packages
for package in "$state"/archives/*.deb; do
    dpkg-deb -x "$package" "$root"
done

# An absolute link would lead out of the folder, to this machine's own libraries.
find "$root" -type l -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$root" {} \;
rm -r "$state"
