/*
 * Matches globs against untrusted text without backtracking: each piece of the glob turns the set
 * of places in the text that have been reached into the next such set.
 */
#include "egress/glob.h"

#include <string.h>

#include "base/arena.h"
#include "base/scope.h"

struct matcher {
	const char *text;
	size_t places; /* the length of the text, and one for its end */
	char separator;
	bool *reached, *before_choice, *after_choice;
};

struct cursor {
	const char *glob, *at;
	const char *choice,
		*option; /* the '{' that is open, or NULL; the start of this part of it */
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

/* Moves past a brace, or a comma between braces, if it is at one. */
static bool pass_mark(struct cursor *cursor)
{
	char mark = *cursor->at;

	if (mark != '{' && !(cursor->choice && (mark == ',' || mark == '}')))
		return false;
	if (mark != ',')
		cursor->choice = mark == '{' ? cursor->at : NULL;
	cursor->option = ++cursor->at;
	return true;
}

/* Whether the stars at the cursor are a whole segment. At an option's edge, its braces' count. */
static bool fills_segment(const struct cursor *cursor, char separator)
{
	const char *start = cursor->at, *end = start + strspn(start, "*");

	if (cursor->choice && start == cursor->option)
		start = cursor->choice;
	if (cursor->choice && (*end == ',' || *end == '}')) {
		while (*end != '}')
			end += piece_len(end);
		end++;
	}
	return (start == cursor->glob || start[-1] == separator) && (!*end || *end == separator);
}

bool glob_has_stray_stars(const char *glob, char separator)
{
	struct cursor cursor = { .glob = glob, .at = glob };

	while (*cursor.at) {
		size_t stars = strspn(cursor.at, "*");

		if (stars > 1 && !fills_segment(&cursor, separator))
			return true;
		if (!pass_mark(&cursor))
			cursor.at += stars ?: piece_len(cursor.at);
	}
	return false;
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

static size_t step_stars(const struct matcher *matcher, const struct cursor *cursor)
{
	const char separator = matcher->separator;
	bool crosses = cursor->at[1] == '*' && fills_segment(cursor, separator), running = false;

	for (size_t i = 1; i < matcher->places; i++) {
		bool at_separator = matcher->text[i - 1] == separator;

		running = (running || matcher->reached[i - 1]) && (crosses || !at_separator);
		/* To stand for no segment, it leaves the separator before it to the one after it.
		 */
		matcher->reached[i - 1] |= crosses && at_separator && matcher->reached[i];
		matcher->reached[i] |= running;
	}
	return strspn(cursor->at, "*");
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

static void run(const struct matcher *matcher, struct cursor cursor)
{
	while (*cursor.at) {
		char mark = *cursor.at;

		if (pass_mark(&cursor))
			step_choice(matcher, mark);
		else
			cursor.at += mark == '*' ? step_stars(matcher, &cursor)
						 : step_byte(matcher, cursor.at);
	}
}

bool glob_matches(const char *glob, char separator, const char *text)
{
	size_t literal = strcspn(glob, "*?[{\\");

	if (strncmp(glob, text, literal) != 0 || find_fault(glob))
		return false;
	literal -= literal > 0; /* step_stars() may go back over a separator */

	size_t places = strlen(text + literal) + 1;
	autofree bool *sets = must_realloc(NULL, 3 * places);
	struct matcher matcher = {
		text + literal, places, separator, sets, sets + places, sets + 2 * places,
	};

	memset(sets, 0, 3 * places);
	sets[0] = true;
	run(&matcher, (struct cursor){ .glob = glob, .at = glob + literal });
	return sets[places - 1];
}
