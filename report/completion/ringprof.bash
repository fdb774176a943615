# shellcheck shell=bash
# Completion for bash, on top of bash-completion.

_ringprof() {
    # shellcheck disable=SC2034
    local cur prev words cword program lines line
    _init_completion -n =: || return
    program=$(type -P "${words[0]/#\~/$HOME}") || return
    program=$(readlink -f "$program")
    mapfile -t lines < <("${program%/*}/../libexec/ringprof/complete" "${words[@]:1:cword}")

    if [[ ${lines[0]} == program* ]]; then
        # COMP_WORDS is also split at = and :, so the program may stand later there.
        local offset=${lines[0]#* }
        program=${words[offset]}
        while ((offset < COMP_CWORD)) && [[ ${COMP_WORDS[offset]} != "$program" ]]; do
            ((offset++))
        done
        _command_offset "$offset"
        return
    fi

    [[ $cur == --*=* ]] && cur=${cur#*=}
    case ${lines[0]} in
    files) _filedir ;;
    folders) _filedir -d ;;
    profiles) _filedir 'rprof?(.old)' ;;
    words)
        for line in "${lines[@]:1}"; do
            [[ ${line%%:*} == "$cur"* ]] && COMPREPLY+=("${line%%:*}")
        done
        ;;
    esac
    return 0
}

complete -F _ringprof ringprof
