/* Overwrites the values of secrets, where a server repeats them, with as many asterisks. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* A shorter value would be found in ordinary text. */
#define MASK_VALUE_MIN_BYTES 8

/* Zeroed, it masks nothing. */
struct mask {
	struct buf values; /* each with its NUL */
	/* The end of a stream that may be the start of a value: as it came, and as it will go. */
	struct buf held, shown;
};

void mask_add(struct mask *mask, const char *value);
/* Adds a complete text to `out`. */
void mask_text(const struct mask *mask, const char *text, struct buf *out);
/* Adds to `out` as much of a stream as is settled. */
void mask_stream(struct mask *mask, const char *bytes, size_t len, struct buf *out);
/* Adds the rest, at the stream's proper end. */
void mask_finish(struct mask *mask, struct buf *out);
void mask_free(struct mask *mask);

/* Frees a buffer that held a secret. */
void secret_buf_free(struct buf *buf);

#define autosecret __attribute__((cleanup(secret_buf_free)))
