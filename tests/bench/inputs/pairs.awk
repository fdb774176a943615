# Counts pairs of neighbouring words, without their vowels.
{
    gsub(/[aeiou]/, "")
    for (i = 1; i < NF; i++)
        pairs[toupper($i) " " substr($(i + 1), 1, 2)]++
}
END { print length(pairs) }
