/* Finds values in a server's untrusted bytes, wherever those are split. */
#include "gate/inspect/mask.h"

#include <string.h>

#define each_value(value, mask)                                                                \
	for (const char *value = buf_text(&(mask)->values), *end = value + (mask)->values.len; \
	     (value) < end; (value) += strlen(value) + 1)

void mask_add(struct mask *mask, const char *value)
{
	if (strlen(value) >= MASK_VALUE_MIN_BYTES)
		buf_add(&mask->values, value, strlen(value) + 1);
}

/* Searches one copy and writes to the other, so that values which overlap are all found. */
static void overwrite(const struct mask *mask, const char *bytes, size_t len, char *copy)
{
	each_value(value, mask)
	{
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

	each_value(value, mask)
	{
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
