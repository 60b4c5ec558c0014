# Checks the includes of files under src/ against the order in `layers`; see scripts/lint.
BEGIN {
	for (i = split(layers, words, " "); i > 0; i--)
		for (j = split(words[i], folders, "+"); j > 0; j--)
			rank[folders[j]] = i
}

function complain(message) {
	print FILENAME ":" FNR ": " message
	failed = 1
}

FNR == 1 {
	split(FILENAME, parts, "/")
	own = parts[2]
	known = own in rank
	if (!known)
		complain("src/" own " has no place among the layers in scripts/lint")
}

known && /^[ \t]*#[ \t]*include/ && match($0, /["<][^">]*\//) {
	path = substr($0, RSTART + 1, RLENGTH - 1)
	other = substr(path, 1, index(path, "/") - 1)
	if (path ~ /\.\.\// || other == "." || other == "src")
		complain("name a header as FOLDER/FILE")
	else if (other != own && other in rank && rank[other] >= rank[own])
		complain(own " may not include from " other)
}

END {
	exit failed
}
