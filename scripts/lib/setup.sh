# shellcheck shell=bash
# Sourced by every script: messages, packages and builds. Set-up leaves standard input and output
# alone, since they belong to whatever the script goes on to run.

source_dir=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# shellcheck source=scripts/lib/packages.sh
. "$source_dir/scripts/lib/packages.sh"

# say MESSAGE [DETAIL...]
say() {
	printf '%s: %s\n' "${0##*/}" "$1" >&2
	(($# == 1)) || printf '  %s\n' "${@:2}" >&2
}

# As in hutch, 125 tells a failure of the set-up from a failure of the command.
die() {
	say "$@"
	exit 125
}

# Prints the comment that the running script opens with.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" </dev/null 2>&1) && return
	printf '%s\n' "$output" >&2
	return 1
}

# Where sudo wants a password, this is where it asks.
can_be_root() {
	((EUID == 0)) || { command -v sudo >/dev/null && sudo true </dev/null; }
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# What root leaves in somebody's checkout must not stop that somebody's next build.
hand_back() {
	if ((EUID == 0)) && [[ ! -O $source_dir ]]; then
		chown -Rh --reference="$source_dir" "$1"
	fi
}

configure() {
	local dir=$1 again=()
	shift
	if [[ -f $dir/build.ninja ]]; then
		[[ $(cat "$dir/script-options" 2>/dev/null) != "$*" ]] || return 0
		again=(--reconfigure)
	fi
	say "building in $dir"
	quietly meson setup "${again[@]}" "$@" "$dir" "$source_dir" &&
		echo "$*" >"$dir/script-options"
}

# build DIR [-DOPTION=VALUE...] [TARGET...]
build() {
	local dir=$1 lock word options=() targets=() status=0
	for word in "${@:2}"; do
		case $word in
		-D*) options+=("$word") ;;
		*) targets+=("$word") ;;
		esac
	done
	if ! mkdir -p "$dir" || [[ ! -w $dir ]]; then
		die "cannot write to $dir"
	fi
	# Two ninjas in one directory spoil each other's work.
	exec {lock}<"$dir"
	flock "$lock"
	configure "$dir" "${options[@]}" && quietly ninja -C "$dir" "${targets[@]}" || status=$?
	flock -u "$lock" # a compiler cache's daemon may have inherited the descriptor
	exec {lock}<&-
	hand_back "$dir"
	((status == 0)) || die "the build failed"
}

# build_strictly DIR [-DOPTION=VALUE...] [TARGET...]: with the tests and the manual, and no warnings.
build_strictly() {
	build "$1" -Dwerror=true -Dtests=enabled -Dman=enabled "${@:2}"
}
