#!/bin/sh
# sysroot.sh FOLDER PACKAGE...: unpacks Debian's arm64 packages there. Needs no privileges and installs nothing.
set -eu

root=$(realpath -m "$1")
shift
state=$root/var/apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
: >"$state/status"

apt_get() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" "$@"
}

apt_get update || echo 'some package sources did not answer; going on with the others' >&2
apt_get install -y --download-only --no-install-recommends "$@"
for folder in bin lib sbin; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
done
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done

# An absolute link would lead out of the folder, to this machine's own libraries.
find "$root" -type l -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$root" {} \;
rm -rf "$state" "$root/usr/lib/modules" "$root/usr/share/doc" "$root/usr/share/locale"
