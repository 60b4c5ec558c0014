/* Overwrites the values of secrets, where a server repeats them, with as many asterisks. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* A shorter value would be found in ordinary text. */
#define MASK_VALUE_MIN_BYTES 8

/* Zeroed, it masks nothing. */
struct mask {
	struct buf values; /* each with its NUL */
	size_t held_max;
	/* The end of a stream, in which a value might have begun: as it came, and as it will go. */
	struct buf held, shown;
	size_t passed; /* of those, by mask_flush() */
};

/* `value` is one that a field may have. */
void mask_add(struct mask *mask, const char *value);
/* Adds a complete text to `out`. */
void mask_text(const struct mask *mask, const char *text, struct buf *out);
/* Adds to `out` as much of a stream as is settled. */
void mask_stream(struct mask *mask, const char *bytes, size_t len, struct buf *out);
bool mask_holds(const struct mask *mask);
/* Adds what is held. If a value has begun in that, only its remainder is masked. */
void mask_flush(struct mask *mask, struct buf *out);
/* Adds the rest, at the stream's proper end. */
void mask_finish(struct mask *mask, struct buf *out);
void mask_free(struct mask *mask);

/* Frees a buffer that held a secret. */
void secret_buf_free(struct buf *buf);

#define autosecret __attribute__((cleanup(secret_buf_free)))
