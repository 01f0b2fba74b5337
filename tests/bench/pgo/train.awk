# The training input: word counts, line lengths and substitutions.
{ for (i = 1; i <= NF; i++) { count[tolower($i)]++; letters += length($i) } }
/^#[ \t]*define/ { macros[$2] = substr($0, index($0, $2)) }
{ line = $0; numbers += gsub(/[0-9]+/, "N", line); widths[int(length(line) / 10)]++ }
END { for (word in count) if (count[word] > 100) common++; print common, letters, numbers }
