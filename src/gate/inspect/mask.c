/*
 * Finds values in a server's untrusted bytes, wherever those are split. A sandbox can often choose
 * those bytes, so neither what is held back nor the time taken may show that a guess is partly
 * right.
 */
#include "gate/inspect/mask.h"

#include <openssl/crypto.h>
#include <stdint.h>
#include <string.h>

#include "gate/inspect/head.h"

#define HASH_BASE UINT64_C(0x9e3779b97f4a7c15)

/* The first value for NULL, and NULL after the last. */
static const char *next_value(const struct mask *mask, const char *value)
{
	size_t offset = value ? (size_t)(value - mask->values.data) + strlen(value) + 1 : 0;

	return offset < mask->values.len ? mask->values.data + offset : NULL;
}

void mask_add(struct mask *mask, const char *value)
{
	size_t len = strlen(value);

	for (const char *known = NULL; (known = next_value(mask, known));)
		if (strcmp(known, value) == 0)
			return;
	if (len < MASK_VALUE_MIN_BYTES)
		return;
	buf_add(&mask->values, value, len + 1);
	if (len - 1 > mask->held_max)
		mask->held_max = len - 1;
}

/* By a rolling hash: the speed of memmem() tells which bytes the value has. */
static void overwrite_value(const char *value, const char *bytes, size_t len, char *copy)
{
	const size_t width = strlen(value);
	uint64_t wanted = 0, hash = 0, leaving = 1;

	if (len < width)
		return;
	for (size_t i = 0; i < width; i++) {
		wanted = wanted * HASH_BASE + (unsigned char)value[i];
		hash = hash * HASH_BASE + (unsigned char)bytes[i];
		leaving *= HASH_BASE;
	}
	for (size_t i = 0;; i++) {
		if (hash == wanted && CRYPTO_memcmp(bytes + i, value, width) == 0)
			memset(copy + i, '*', width);
		if (i + width == len)
			return;
		hash = hash * HASH_BASE +
		       ((unsigned char)bytes[i + width] - leaving * (unsigned char)bytes[i]);
	}
}

/* Searches one copy and writes to the other, so that values which overlap are all found. */
static void overwrite(const struct mask *mask, const char *bytes, size_t len, char *copy)
{
	for (const char *value = NULL; (value = next_value(mask, value));)
		overwrite_value(value, bytes, len, copy);
}

void mask_text(const struct mask *mask, const char *text, struct buf *out)
{
	size_t len = strlen(text);

	buf_add(out, text, len);
	if (len)
		overwrite(mask, text, len, out->data + out->len - len);
}

/* The end of `held` in which any value might have begun. None goes past a line end or the like. */
static size_t unsettled_len(const struct mask *mask)
{
	const struct buf *held = &mask->held;
	size_t len = 0;

	while (len < held->len && len < mask->held_max &&
	       !field_forbids(held->data[held->len - len - 1]))
		len++;
	return len;
}

static void pass_up_to(struct mask *mask, size_t end, struct buf *out)
{
	if (end <= mask->passed)
		return;
	buf_add(out, mask->shown.data + mask->passed, end - mask->passed);
	mask->passed = end;
}

void mask_stream(struct mask *mask, const char *bytes, size_t len, struct buf *out)
{
	if (!len)
		return;
	buf_add(&mask->held, bytes, len);
	buf_add(&mask->shown, bytes, len);
	overwrite(mask, mask->held.data, mask->held.len, mask->shown.data);

	size_t settled = mask->held.len - unsettled_len(mask);

	pass_up_to(mask, settled, out);
	mask->passed -= settled;
	buf_consume(&mask->held, settled);
	buf_consume(&mask->shown, settled);
	if (!mask->held.len)
		mask_finish(mask, out);
}

bool mask_holds(const struct mask *mask)
{
	return mask->passed < mask->shown.len;
}

void mask_flush(struct mask *mask, struct buf *out)
{
	pass_up_to(mask, mask->shown.len, out);
}

void mask_finish(struct mask *mask, struct buf *out)
{
	mask_flush(mask, out);
	mask->passed = 0;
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
