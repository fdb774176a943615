#!/bin/sh
# unpack.sh FOLDER ARCHITECTURE RELEASE PACKAGE...: unpacks Debian's packages there, with all that they need, unless
# it has done so before. RELEASE is a code name, or - for this system's. Needs no privileges and installs nothing.
set -eu
umask 022 # The tests run as another user.

root=$(realpath -m "$1")
shift
request=$*
[ "$(cat "$root/.unpacked" 2>/dev/null)" != "$request" ] || exit 0
architecture=$1 release=$2
shift 2

rm -rf "$root"
state=$root/var/apt
mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/sources"
: >"$state/status"
cat >"$state/apt.conf" <<END
APT { Architecture "$architecture"; Sandbox::User "$(id -un)"; };
#clear APT::Architectures;
Dir { State "$state"; State::status "$state/status"; Cache "$state"; };
END
if [ "$release" != - ]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update} $release main" \
        >"$state/sources/release.list"
    echo "Dir::Etc { SourceList \"/dev/null\"; SourceParts \"$state/sources\"; };" >>"$state/apt.conf"
fi

apt-get -qq -c "$state/apt.conf" update || echo 'some package sources did not answer; going on with the others' >&2
apt-get -qq -c "$state/apt.conf" install -y --download-only --no-install-recommends "$@"
for folder in bin lib lib64 sbin; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
done
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done

# An absolute link would lead out of the folder, to this machine's own libraries.
find "$root" -type l -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$root" {} \;
rm -rf "$state" "$root/usr/lib/modules" "$root/usr/share/doc" "$root/usr/share/locale" "$root/usr/share/man"
echo "$request" >"$root/.unpacked"
