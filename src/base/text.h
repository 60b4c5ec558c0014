/* Small operations on strings. All of them accept untrusted text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

static inline bool text_equal(const char *left, const char *right)
{
	return strcmp(left, right) == 0;
}

static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* What follows `prefix` in `text`, or NULL when `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Removes trailing white space in place. */
char *text_trim_end(char *text);
#define TEXT_CUT_MARK "..."
/* `text`, or if it is over `max_bytes` the whole characters that fit, and then the mark. */
const char *text_shorten(struct arena *arena, const char *text, size_t max_bytes);
/* The non-empty runs of `text` between any of the `separators`. */
strings text_split(struct arena *arena, const char *text, const char *separators);
const char *text_join(struct arena *arena, const strings *words, const char *separator);
/* As in a sentence: "a, b or c", where `conjunction` is "or". */
const char *text_enumerate(struct arena *arena, const strings *words, const char *conjunction);
/* The byte that an escape such as %2F at the start of `text` stands for, or -1 for none. */
int text_percent_byte(const char *text);
/* Decimal digits only, without overflow. */
bool text_to_u64(const char *text, uint64_t *value);

/*
 * Valid UTF-8 that is safe to show: control characters, bidirectional overrides and stray bytes
 * become \xNN.
 */
const char *text_escape(struct arena *arena, const char *text);
/* Valid UTF-8, as JSON needs: only stray bytes become \xNN. */
const char *text_to_utf8(struct arena *arena, const char *text);

/* The name that takes the fewest edits to reach from `word`; NULL for an empty list. */
const char *text_nearest(const char *word, const strings *names);
