/* Encodes and decodes base64. What is decoded is untrusted. */
#include "base/base64.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_encode(struct arena *arena, const void *data, size_t len)
{
	const unsigned char *bytes = data;
	size_t text_len = (len + 2) / 3 * 4;
	char *text = memset(arena_alloc(arena, text_len + 1), '=', text_len), *end = text;
	uint32_t bits = 0, count = 0;

	for (size_t i = 0; i < len; i++) {
		bits = bits << 8 | bytes[i];
		for (count += 8; count >= 6; count -= 6)
			*end++ = alphabet[bits >> (count - 6) & 63];
	}
	if (count)
		*end = alphabet[bits << (6 - count) & 63];
	return text;
}

bool base64_decode(struct arena *arena, const char *text, struct bytes *out)
{
	size_t digits = strspn(text, alphabet), padding = strspn(text + digits, "=");
	unsigned char values[UCHAR_MAX + 1] = { 0 };
	uint32_t bits = 0, count = 0;

	for (size_t i = 0; alphabet[i]; i++)
		values[(unsigned char)alphabet[i]] = (unsigned char)i;
	if (text[digits + padding] || padding > 2 || (digits + padding) % 4)
		return false;
	*out = (struct bytes){ arena_alloc(arena, digits + 1), 0 };
	for (size_t i = 0; i < digits; i++) {
		bits = bits << 6 | values[(unsigned char)text[i]];
		count += 6;
		if (count >= 8) {
			count -= 8;
			out->data[out->len++] = (char)(bits >> count);
		}
	}
	return true;
}
