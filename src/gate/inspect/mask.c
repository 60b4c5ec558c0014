/* Finds values in a server's untrusted bytes, wherever those are split. */
#include "gate/inspect/mask.h"

#include <string.h>

/* The first value for NULL, and NULL after the last. */
static const char *next_value(const struct mask *mask, const char *value)
{
	size_t offset = value ? (size_t)(value - mask->values.data) + strlen(value) + 1 : 0;

	return offset < mask->values.len ? mask->values.data + offset : NULL;
}

void mask_add(struct mask *mask, const char *value)
{
	for (const char *known = NULL; (known = next_value(mask, known));)
		if (strcmp(known, value) == 0)
			return;
	if (strlen(value) >= MASK_VALUE_MIN_BYTES)
		buf_add(&mask->values, value, strlen(value) + 1);
}

/* Searches one copy and writes to the other, so that values which overlap are all found. */
static void overwrite(const struct mask *mask, const char *bytes, size_t len, char *copy)
{
	for (const char *value = NULL; (value = next_value(mask, value));) {
		size_t value_len = strlen(value);

		for (const char *at = bytes;
		     (at = memmem(at, len - (size_t)(at - bytes), value, value_len)); at++)
			memset(copy + (at - bytes), '*', value_len);
	}
}

void mask_text(const struct mask *mask, const char *text, struct buf *out)
{
	size_t len = strlen(text);

	buf_add(out, text, len);
	if (len)
		overwrite(mask, text, len, out->data + out->len - len);
}

/* The length of the longest end of `held` that is a proper beginning of some value. */
static size_t unsettled_len(const struct mask *mask)
{
	const struct buf *held = &mask->held;
	size_t longest = 0;

	for (const char *value = NULL; (value = next_value(mask, value));) {
		size_t most = strlen(value) - 1;

		for (size_t len = most < held->len ? most : held->len; len > longest; len--)
			if (memcmp(held->data + held->len - len, value, len) == 0)
				longest = len;
	}
	return longest;
}

void mask_stream(struct mask *mask, const char *bytes, size_t len, struct buf *out)
{
	if (!len)
		return;
	buf_add(&mask->held, bytes, len);
	buf_add(&mask->shown, bytes, len);
	overwrite(mask, mask->held.data, mask->held.len, mask->shown.data);

	size_t settled = mask->held.len - unsettled_len(mask);

	buf_add(out, mask->shown.data, settled);
	buf_consume(&mask->held, settled);
	buf_consume(&mask->shown, settled);
	if (!mask->held.len)
		mask_finish(mask, out);
}

void mask_finish(struct mask *mask, struct buf *out)
{
	buf_add(out, mask->shown.data, mask->shown.len);
	buf_free(&mask->held);
	buf_free(&mask->shown);
}

void mask_free(struct mask *mask)
{
	secret_buf_free(&mask->values);
	secret_buf_free(&mask->held);
	secret_buf_free(&mask->shown);
}

void secret_buf_free(struct buf *buf)
{
	if (buf->data)
		explicit_bzero(buf->data, buf->cap);
	buf_free(buf);
}
