#!/bin/sh
# relocate.sh FOLDER: makes the packages that `unpack.sh -m` has put in FOLDER/root work from there, patchelf among
# them. Leaves their commands in FOLDER/bin, for PATH, their libraries in FOLDER/usr/lib, and FOLDER/toolchain.cmake.
# No LD_LIBRARY_PATH is needed: it would reach the programs that are profiled.
set -eu

folder=$(realpath "$1")
root=$folder/root
libraries=$folder/usr/lib # By such a path `--own` knows that they are not the user's.
triple=$(uname -m)-linux-gnu
rm -rf "${folder:?}/bin" "${folder:?}/usr"
mkdir -p "$folder/bin" "$libraries"

# link FOLDER FILE...: leaves alone the names that are taken.
link() {
    target=$1
    shift
    [ ! -e "$1" ] && [ ! -L "$1" ] || ln -s -t "$target" "$@" 2>/dev/null || true
}

# Has each program and library that needs an unpacked library look for it here.
set_search_paths() {
    patchelf=$(PATH=$root/usr/bin:/usr/bin command -v patchelf)
    find "$root/usr" -type f \( -perm -u+x -o -name '*.so' -o -name '*.so.*' \) | while read -r file; do
        needed=$("$patchelf" --print-needed "$file" 2>/dev/null) || continue
        old=$("$patchelf" --print-rpath "$file")
        case :$old in *:/*) needed=. ;; esac
        for name in $needed; do
            [ -e "$libraries/$name" ] || continue
            "$patchelf" --set-rpath "${old:+$(echo ":$old" | sed "s|:/|:$root/|g; s/^://"):}$libraries" "$file"
            break
        done
    done
}

# Packages expect those that they depend on in the same tree, so the system's files are linked into the gaps.
fill_gaps() {
    (cd "$root" && find usr etc -type d) | while read -r path; do
        link "$root/$path" "/$path"/*
        case $path in usr/bin* | usr/lib*) link "$root/$path" "/${path#usr/}"/* ;; esac
    done
}

# wrap COMMAND SETUP [START]: the command becomes a script that runs SETUP, then START with its arguments.
wrap() {
    [ -x "$root/usr/bin/$1" ] || return 0
    start=${3:-\"\$command\"}
    rm -f "$folder/bin/$1"
    cat >"$folder/bin/$1" <<END
#!/bin/sh
folder='$folder' root='$root' libraries='$libraries' triple=$triple command='$root/usr/bin/$1'
$2
exec $start "\$@"
END
    chmod +x "$folder/bin/$1"
}

is_unpacked() {
    [ -L "$folder/bin/$1" ]
}

# redirect COMMAND FILE PATH [SETUP]: for a folder that is compiled into FILE and has no setting. Its new name must
# be as long as the old one, so it is reached through a descriptor.
redirect() {
    LC_ALL=C sed -i --follow-symlinks "s|$3|$(printf "%-${#3}s" /proc/self/fd/9 | tr ' ' /)|g" "$2"
    wrap "$1" "exec 9<\"\$root$3\"; ${4:-}"
}

# shellcheck disable=SC2016
wrap_commands() {
    # The system's compilers too, for the unpacked headers and libraries. A static PIE cannot have a search path.
    for compiler in cc c++ gcc g++ gfortran clang clang++ aarch64-linux-gnu-gcc; do
        wrap $compiler 'PATH=$folder/bin:$PATH
case " $* " in *" -static-pie "*) ;; *) export LD_RUN_PATH="$libraries" ;; esac' '"$command" --sysroot="$root"'
    done
    wrap pkg-config 'export PKG_CONFIG_LIBDIR="$root/usr/lib/$triple/pkgconfig:$root/usr/share/pkgconfig"'
    for script in "$folder"/bin/*; do
        if [ -f "$script" ] && head -c 32 "$script" | grep -q '^#! */usr/bin/python3'; then
            wrap "${script##*/}" '' '"$root/usr/bin/python3" "$command"'
        fi
    done
    ! is_unpacked chromium || wrap chromium 'export FONTCONFIG_SYSROOT="$root"' '"$root/usr/lib/chromium/chromium"'
    ! is_unpacked file || wrap file 'export MAGIC="$root/usr/lib/file/magic.mgc"'
    ! is_unpacked git ||
        wrap git 'export GIT_EXEC_PATH="$root/usr/lib/git-core" GIT_TEMPLATE_DIR="$root/usr/share/git-core/templates"'
    ! is_unpacked groff || wrap man 'groff=$root/usr/share/groff
export GROFF_FONT_PATH="$groff/current/font" GROFF_TMAC_PATH="$groff/site-tmac:$groff/current/tmac"'
    ! is_unpacked node || redirect node "$(echo "$libraries"/libnode.so.*)" /usr/share/nodejs
    ! is_unpacked zsh || redirect zsh "$root/usr/bin/zsh" "/usr/lib/$triple/zsh" \
        'export FPATH="$(find "$root/usr/share/zsh/functions" -type d | paste -sd :)"'
}

# What the packages' own scripts would have done.
[ ! -e "$root/usr/bin/gcc" ] || ln -sf gcc "$root/usr/bin/cc"
[ ! -e "$root/usr/bin/g++" ] || ln -sf g++ "$root/usr/bin/c++"
link "$root/usr/bin" "$root"/usr/lib/jvm/default-java/bin/*
mkdir -p "$root/etc"
ln -s ../etc "$root/usr/etc" # Where a program that knows its prefix looks.

link "$folder/bin" "$root"/usr/bin/*
link "$libraries" "$root/usr/lib/$triple"/*.so.* "$root/usr/lib/$triple"/*[-0-9]*.so
link "$libraries" "$root"/usr/lib/*.so*
set_search_paths
fill_gaps
# Python looks for modules beside its own file.
python=$(realpath -m "$root/usr/bin/python3")
case $python in /usr/bin/*) cp --remove-destination "$python" "$root/usr/bin/python3" ;; esac
wrap_commands
# Or each test would compile pytest again.
[ ! -e "$folder/bin/pytest-3" ] || PYTHONDONTWRITEBYTECODE='' "$folder/bin/pytest-3" --version >/dev/null 2>&1 || true

cat >"$folder/toolchain.cmake" <<END
set(CMAKE_PROGRAM_PATH "$folder/bin")
set(CMAKE_INCLUDE_PATH "$root/usr/include")
set(CMAKE_LIBRARY_PATH "$root/usr/lib/$triple")
# CMAKE_INSTALL_RPATH would leave an empty entry in the build tree, which means the current folder.
set(CMAKE_EXE_LINKER_FLAGS_INIT "\\"-Wl,-rpath,$libraries\\"")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "\\"-Wl,-rpath,$libraries\\"")
END
