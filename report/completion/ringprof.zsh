#compdef ringprof

local program=${${(Q)words[1]}/#\~/$HOME} kind
local -a lines
lines=("${(@f)$("${program:c:A:h}/../libexec/ringprof/complete" "${(@)words[2,CURRENT]}")}")
kind=$lines[1]
shift lines

if [[ $kind == program* ]]; then
    shift ${kind#* } words
    (( CURRENT -= ${kind#* } ))
    _normal
    return
fi

compset -P 1 '--*='
case $kind in
files) _files ;;
folders) _files -/ ;;
profiles) _files -g '*.rprof(|.old)' ;;
words) _describe ringprof lines ;;
esac
