#!/bin/sh
# pack.sh BUILD COMMAND...: prints the archive of a machine's files, for init.sh to run the command in that folder.
# They are the sysroot's, and ours under the paths that they have here. Run it from the top of the source.
set -eu
umask 022 # The tests run as another user.

build=$1
sysroot=$build/sysroot
guest=$build/guest
rm -rf "$guest"
mkdir -p "$guest$PWD" "$guest/proc" "$guest/sys" "$guest/dev" "$guest/tmp" "$guest/etc" "$guest/usr/bin"
cp tests/machines/init.sh "$guest/init"
printf '%s\0' "$@" >"$guest/command"
ours=${build#"$PWD"/}
find common preload collector symbolize report tests docs "$ours" \
    \( -name node_modules -o -path "$ours/guest*" -o -path "$ours/sysroot" -o -path "$ours/kernels" \) -prune -o -print |
    cpio --quiet -p -d -l -m "$guest$PWD"

# What the packages' scripts would have done. Without bytecode, pytest takes minutes to start.
/usr/bin/python3 -m compileall -qq -s "$sysroot" -p / "$sysroot"/usr/lib/python3*
cp "$sysroot/usr/share/base-passwd/passwd.master" "$guest/etc/passwd"
cp "$sysroot/usr/share/base-passwd/group.master" "$guest/etc/group"
ln -s gcc "$guest/usr/bin/cc"
ln -s g++ "$guest/usr/bin/c++"
ln -s mawk "$guest/usr/bin/awk"

for folder in "$sysroot" "$guest"; do
    (cd "$folder" && find . | cpio --quiet -o -H newc -R 0:0)
done
rm -rf "$guest"
