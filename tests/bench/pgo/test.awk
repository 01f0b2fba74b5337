# The measured input: calls, nesting and a checksum.
function weight(text) { return length(text) * 31 % 17 }
match($0, /[a-z_]+\(/) { calls[substr($0, RSTART, RLENGTH - 1)]++ }
{ pieces = split($0, piece, "("); depth += pieces - 1 }
NF > 2 { for (i = NF; i > 0; i--) sum = (sum + weight($i)) % 1000003; pairs[$1 " " $2] += NR }
END { for (name in calls) names++; printf "%d %d %d\n", names, depth, sum }
