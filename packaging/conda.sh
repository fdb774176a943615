#!/bin/sh
# conda.sh FOLDER PACKAGE...: makes that an environment of conda-forge's packages, in builds that run on glibc 2.17.
# Needs no privileges, and leaves no cache. Each package's licences end up in FOLDER/licenses/NAME-VERSION-BUILD.
set -eu

folder=$(realpath -m "$1")
shift
[ "$(cat "$folder/packages" 2>/dev/null)" != "$*" ] || exit 0
if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
    echo 'bootstrap: this needs micromamba, mamba or conda on PATH, to get packages from conda-forge' >&2
    exit 1
fi
echo "bootstrap: putting conda-forge's packages in $folder" >&2
cache=$folder.cache
rm -rf "$folder"
log=$(CONDA_OVERRIDE_GLIBC=2.17 MAMBA_ROOT_PREFIX=$cache CONDA_PKGS_DIRS=$cache/pkgs CONDA_REGISTER_ENVS=false \
    "$installer" create -y -p "$folder" --override-channels -c conda-forge "$@" 2>&1) || { echo "$log" >&2 && exit 1; }
mkdir "$folder/licenses"
find "$cache" -path '*/info/licenses' -prune | while read -r found; do
    cp -r "$found" "$folder/licenses/$(basename "${found%/info/licenses}")"
done
rm -rf "$cache"
echo "$*" >"$folder/packages"
