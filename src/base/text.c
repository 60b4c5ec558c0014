/* Small operations on untrusted strings. */
#include "base/text.h"

#include <ctype.h>

#include "base/buf.h"

#define NEAREST_WORD_MAX 64

const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && text_equal(text + len - suffix_len, suffix);
}

char *text_trim_end(char *text)
{
	for (size_t len = strlen(text); len && isspace((unsigned char)text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

const char *text_shorten(struct arena *arena, const char *text, size_t max_bytes)
{
	size_t len = max_bytes;

	if (strnlen(text, max_bytes + 1) <= max_bytes)
		return text;
	/* A character has three bytes after its first, at most. */
	while (len && max_bytes - len < 3 && (text[len] & 0xc0) == 0x80)
		len--;
	return arena_printf(arena, "%.*s" TEXT_CUT_MARK, (int)len, text);
}

strings text_split(struct arena *arena, const char *text, const char *separators)
{
	strings parts = { 0 };

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t len = strcspn(text, separators);

		vec_push(arena, &parts, arena_copy(arena, text, len));
		text += len;
	}
	return parts;
}

static int hex_value(char digit)
{
	return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

const char *text_join(struct arena *arena, const strings *words, const char *separator)
{
	autobuf struct buf text = { 0 };

	vec_each(word, words) {
		if (word != words->items)
			buf_add_text(&text, separator);
		buf_add_text(&text, *word);
	}
	return arena_strdup(arena, buf_text(&text));
}

const char *text_enumerate(struct arena *arena, const strings *words, const char *conjunction)
{
	strings but_last = *words;

	if (words->len < 2)
		return text_join(arena, words, "");
	but_last.len--;
	return arena_printf(arena, "%s %s %s", text_join(arena, &but_last, ", "), conjunction,
			    words->items[but_last.len]);
}

int text_percent_byte(const char *text)
{
	if (text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
	    !isxdigit((unsigned char)text[2]))
		return -1;
	return hex_value(text[1]) * 16 + hex_value(text[2]);
}

bool text_to_u64(const char *text, uint64_t *value)
{
	uint64_t sum = 0;

	if (!*text)
		return false;
	for (; *text; text++)
		if (*text < '0' || *text > '9' || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *text - '0', &sum))
			return false;
	*value = sum;
	return true;
}

/* The length of the character at `bytes`, or 0 when it is not well-formed UTF-8. */
static size_t decode_utf8(const unsigned char *bytes, uint32_t *point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	*point &= 0x7fU >> len;
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (bytes[i] & 0x3fU);
	}
	if (*point < least[len] || *point > 0x10ffff || (*point >= 0xd800 && *point <= 0xdfff))
		return 0;
	return len;
}

static bool steers_terminal(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static const char *escape(struct arena *arena, const char *text, bool controls_too)
{
	autobuf struct buf out = { 0 };

	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		uint32_t point;
		size_t len = decode_utf8(at, &point);

		if (!len || (controls_too && steers_terminal(point))) {
			buf_printf(&out, "\\x%02x", *at++);
		} else {
			buf_add(&out, at, len);
			at += len;
		}
	}
	return arena_copy(arena, out.data, out.len);
}

const char *text_escape(struct arena *arena, const char *text)
{
	return escape(arena, text, true);
}

const char *text_to_utf8(struct arena *arena, const char *text)
{
	return escape(arena, text, false);
}

static size_t least_of(size_t left, size_t right)
{
	return left < right ? left : right;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *word, const char *name)
{
	size_t rows = strnlen(word, NEAREST_WORD_MAX), columns = strnlen(name, NEAREST_WORD_MAX);
	size_t cost[NEAREST_WORD_MAX + 1][NEAREST_WORD_MAX + 1] = { 0 };

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			bool differ = strncasecmp(&word[i - 1], &name[j - 1], 1) != 0;
			size_t best = least_of(least_of(cost[i - 1][j], cost[i][j - 1]) + 1,
					       cost[i - 1][j - 1] + differ);

			if (i > 1 && j > 1 && word[i - 1] == name[j - 2] &&
			    word[i - 2] == name[j - 1])
				best = least_of(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

const char *text_nearest(const char *word, const strings *names)
{
	const char *nearest = NULL;
	size_t best = SIZE_MAX;

	vec_each(name, names) {
		/* An abbreviation is nearer to its name than any misspelling is. */
		size_t distance = *word && text_after(*name, word) ? 0 : edit_distance(word, *name);

		if (distance < best) {
			best = distance;
			nearest = *name;
		}
	}
	return nearest;
}
