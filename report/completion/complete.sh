#!/bin/sh
# complete WORD...: says how to complete the last of the words that follow "ringprof". The completions for bash
# and zsh call this, and this reads ringprof's --help, so a new option or choice needs no change here.
#
# The first line is "files", "folders", "profiles", "program N" (word N starts another command line) or "words".
# Lines of "WORD:summary" follow. An option's value comes without the "--option=" before it.

ringprof=$(dirname "$0")/../../bin/ringprof
if [ $# -le 1 ] || [ "$1" = help ]; then
    echo words
    "$ringprof" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-][a-z-]*\)  */\1:/p'
    printf '%s\n' '--help:list the commands' '--version:print the version'
    exit
fi

help=$("$ringprof" "$1" --help 2>/dev/null) || exit 0
case $help in
*Options:*) ;;
*) help=$(printf '%s\n' "$help" && "$ringprof" record --help) ;; # Such as collect, which has record's.
esac

printf '%s\n' "$help" | awk '
function entry(line) {
    sub(/^ +/, "", line)
    sub(/ +/, ":", line)
    return line "\n"
}

function read_option(    field, option) {
    field = $1 ~ /,$/ ? 2 : 1
    option = last_option = $field
    if (field == 2)
        long[substr($1, 1, 2)] = option
    long[option] = option
    summary = substr($0, index($0, option) + length(option))
    if (summary ~ /^ [A-Z][^ ]* /) {
        value[option] = $(field + 1)
        sub(/^ [^ ]+/, "", summary)
    }
    sub(/:$/, "", summary)
    options = options entry(option summary)
}

# What stands for NAME is listed under its option, or under a heading such as "Names:".
function offer(name, listed, word,    count, lines, i) {
    if (name ~ /^(FILES?|MONITOR)$/) {
        print "files"
    } else if (name == "DIR") {
        print "folders"
    } else {
        print "words"
        sub(/[^,]*$/, "", word) # The items of a comma list that are already there.
        count = split(listed section[name ":"] section[name "S:"], lines, "\n")
        for (i = 1; i < count; i++)
            print word lines[i]
    }
    exit
}

BEGIN {
    last = ARGC - 1
    ARGC = 1
}
NR == 1 {
    gsub(/\[OPTIONS\]|\[--\]| -[a-z] [A-Z]+/, "")
    gsub(/\[|\]|\./, "")
    for (i = 4; i <= NF; i++)
        operand[++operands] = $i
}
/^[^ ]/ { heading = toupper($0) }
heading == "OPTIONS:" && /^ +-/ { read_option(); next }
heading == "OPTIONS:" && /^ +[a-z]/ { choices[last_option] = choices[last_option] entry($0); next }
/^  [a-z]/ { section[heading] = section[heading] entry($0) }

END {
    position = 1
    for (i = 2; i <= last; i++) {
        word = option = ARGV[i]
        if (options_ended || word !~ /^-/) {
            if (operand[position] == "PROGRAM") {
                print "program", i
                exit
            }
            position += i < last && position < operands
        } else if (i == last) {
            if (sub(/=.*/, "", option))
                offer(value[option], choices[option], substr(word, length(option) + 2))
            printf "words\n%s", options
            exit
        } else if (word == "--") {
            options_ended = 1
        } else if (value[long[word]] != "" && ++i == last) {
            offer(value[long[word]], choices[long[word]], ARGV[last])
        }
    }
    name = operand[position]
    if (name ~ /^(FILE|BASE|NEW)$/)
        print "profiles"
    else
        offer(operand[position], gsub(/\|/, "\n", name) ? name "\n" : "", ARGV[last])
}' "$@"
