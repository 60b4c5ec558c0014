/*
 * Matches globs against untrusted text without backtracking: each piece of the glob turns the set
 * of places in the text that have been reached into the next such set.
 */
#include "egress/glob.h"

#include <string.h>

#include "base/arena.h"
#include "base/scope.h"

struct matcher {
	const char *glob, *text;
	size_t places; /* the length of the text, and one for its end */
	char separator;
	bool *reached, *before_choice, *after_choice;
};

/* The length of the byte, quoted byte or set at `piece`; 0 when it is cut short. */
static size_t piece_len(const char *piece)
{
	if (piece[0] == '\\')
		return piece[1] ? 2 : 0;
	if (piece[0] != '[')
		return 1;

	const char *first = piece + 1 + (piece[1] == '!' || piece[1] == '^');
	const char *end = *first ? strchr(first + 1, ']') : NULL;
	return end ? (size_t)(end - piece) + 1 : 0;
}

static const char *find_fault(const char *glob)
{
	bool in_choice = false;

	for (const char *at = glob; *at; at += piece_len(at)) {
		if (!piece_len(at))
			return *at == '[' ? "a '[' is not closed" : "it ends in a backslash";
		if (*at == '{' && in_choice)
			return "braces cannot be nested";
		if (*at == '{' || *at == '}')
			in_choice = *at == '{';
	}
	return in_choice ? "a '{' is not closed" : NULL;
}

int glob_check(const char *glob, struct err *err)
{
	if (strlen(glob) > GLOB_LEN_MAX)
		return fail(err, 0, "the glob is longer than %d bytes", GLOB_LEN_MAX);

	const char *fault = find_fault(glob);
	if (fault)
		return fail(err, 0, "'%.100s' is no glob: %s; a backslash quotes a character", glob,
			    fault);
	return 0;
}

static bool set_holds(const char *set, size_t len, unsigned char byte)
{
	const unsigned char *at = (const unsigned char *)set + 1, *end = at + len - 2;
	bool negated = *at == '!' || *at == '^';

	for (at += negated; at < end; at++) {
		unsigned char least = *at;

		if (end - at > 2 && at[1] == '-')
			at += 2;
		if (byte >= least && byte <= *at)
			return !negated;
	}
	return negated;
}

static bool piece_takes(const struct matcher *matcher, const char *piece, size_t len, char byte)
{
	if (piece[0] == '?')
		return byte != matcher->separator;
	if (piece[0] == '[')
		return byte != matcher->separator && set_holds(piece, len, (unsigned char)byte);
	return byte == piece[len - 1];
}

static size_t step_byte(const struct matcher *matcher, const char *piece)
{
	size_t len = piece_len(piece);

	for (size_t i = matcher->places - 1; i > 0; i--)
		matcher->reached[i] = matcher->reached[i - 1] &&
				      piece_takes(matcher, piece, len, matcher->text[i - 1]);
	matcher->reached[0] = false;
	return len;
}

static size_t step_stars(const struct matcher *matcher, const char *stars)
{
	const char separator = matcher->separator;
	size_t len = strspn(stars, "*");
	bool first = stars == matcher->glob, last = !stars[len];
	bool crosses =
		len > 1 && (first || stars[-1] == separator) && (last || stars[len] == separator);
	/* The separator after it goes with the segments, of which there may be none. */
	bool whole_segments = crosses && !first && !last;
	bool running = false;

	for (size_t i = 1; i < matcher->places; i++) {
		bool at_separator = matcher->text[i - 1] == separator;

		running = (running || matcher->reached[i - 1]) && (crosses || !at_separator);
		matcher->reached[i] |= running && (at_separator || !whole_segments);
	}
	return len + whole_segments;
}

static void step_choice(const struct matcher *matcher, char mark)
{
	if (mark == '{') {
		memcpy(matcher->before_choice, matcher->reached, matcher->places);
		memset(matcher->after_choice, 0, matcher->places);
		return;
	}
	for (size_t i = 0; i < matcher->places; i++)
		matcher->after_choice[i] |= matcher->reached[i];
	memcpy(matcher->reached, mark == ',' ? matcher->before_choice : matcher->after_choice,
	       matcher->places);
}

static void run(const struct matcher *matcher, const char *at)
{
	bool in_choice = false;

	while (*at) {
		if (*at == '{' || (in_choice && (*at == ',' || *at == '}'))) {
			in_choice = *at != '}';
			step_choice(matcher, *at++);
		} else {
			at += *at == '*' ? step_stars(matcher, at) : step_byte(matcher, at);
		}
	}
}

bool glob_matches(const char *glob, char separator, const char *text)
{
	size_t literal = strcspn(glob, "*?[{\\");

	if (strncmp(glob, text, literal) != 0 || find_fault(glob))
		return false;

	size_t places = strlen(text + literal) + 1;
	autofree bool *sets = must_realloc(NULL, 3 * places);
	struct matcher matcher = {
		glob, text + literal, places, separator, sets, sets + places, sets + 2 * places,
	};

	memset(sets, 0, 3 * places);
	sets[0] = true;
	run(&matcher, glob + literal);
	return sets[places - 1];
}
