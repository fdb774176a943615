# Lists the lines on which each word stands, and groups the words by their letters.
my (%lines, %anagrams);
while (<>) {
    push @{ $lines{ ucfirst $_ } }, "line $." for split;
}
push @{ $anagrams{ join '', sort split //, lc } }, { word => $_, at => "@{ $lines{$_} }" } for sort keys %lines;
print scalar(keys %anagrams), "\n";
