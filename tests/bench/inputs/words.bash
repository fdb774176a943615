#!/bin/bash
# Counts words by their first letters, with builtins alone.
declare -A counts
while read -r -a words; do
    for word in "${words[@]}"; do
        key=${word:0:4}
        counts[${key^^}]+="${#word} "
    done
done <"$1"
echo "${#counts[@]}"
