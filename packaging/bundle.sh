#!/bin/sh
# bundle.sh TOOLCHAIN FOLDER PREFIX: copies the libraries that we need from the toolchain.
set -eu
libraries=$1/lib
folder=$2
prefix=$3
PATH=$1/bin:$1/$(uname -m)-conda-linux-gnu/bin:$PATH

mkdir -p "$folder"
for name in libdw.so.1 libelf.so.1 libisal.so.2 libzstd.so.1 liblzma.so.5 libz.so.1 libbz2.so.1.0 libcapstone.so.5; do
    strip -o "$folder/$name" "$libraries/$name"
done

# The only one that enters the program, which may have a libunwind of its own. So it gets another name, and so does
# each of its symbols. It needs the rest of libunwind only to resume a frame, which we never do.
unwinder=$folder/libringprof-unwind.so
strip -o "$unwinder" "$libraries/libunwind-generic.so"
nm -D -j "$unwinder" | sed -n "s/^_U.*setcontext$/& abort/p; t; s/^_U.*/& $prefix&/p" >"$folder/names"
patchelf --rename-dynamic-symbols "$folder/names" "$unwinder"
patchelf --set-soname "${unwinder##*/}" --remove-needed libunwind.so.8 "$unwinder"
rm "$folder/names"
