/* Base64 with the standard alphabet and padding (RFC 4648, 4). */
#pragma once

#include "base/file.h"

char *base64_encode(struct arena *arena, const void *data, size_t len)
	__attribute__((returns_nonnull));
/* False for anything else, white space included. */
bool base64_decode(struct arena *arena, const char *text, struct bytes *out);
