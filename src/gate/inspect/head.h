/* The head of an HTTP/1 message: its first line and its fields. All of it is untrusted. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/err.h"

struct field {
	const char *name;  /* a token */
	const char *value; /* trimmed, and with no control character but tabs */
};

enum framing {
	FRAMING_NONE,
	FRAMING_LENGTH,
	FRAMING_CHUNKED,
	FRAMING_UNTIL_END,
};

struct head {
	const char *method, *target; /* of a request */
	unsigned status;             /* of a response */
	const char *reason;
	unsigned minor; /* of the version: 0 or 1 */
	VEC(struct field) fields;
	enum framing framing; /* as the fields state it, whatever the method or status */
	uint64_t length;
};

/*
 * Drops the empty lines before a head, and gives its length once all of it is in `in`, or else 0.
 * `scanned` starts at 0 and saves looking at the same bytes again.
 */
size_t head_find(struct buf *in, size_t *scanned);
/* False if no more bytes can make a request of these. */
bool head_may_be_request(const struct buf *in);

/* Refuses whatever two servers might read differently. On failure `head` has what was read. */
int head_parse_request(struct arena *arena, const char *text, size_t len, struct head *head,
		       struct err *err);
/* Mends what clients commonly put up with. */
int head_parse_response(struct arena *arena, const char *text, size_t len, struct head *head,
			struct err *err);

bool field_is(const struct field *field, const char *name);
/* Whether it says where a body ends. */
bool field_frames(const struct field *field);
/* Whether no value may have this byte: a control character other than a tab. */
bool field_forbids(char byte);
bool field_is_valid(const struct field *field);
/* Whether it may be a method, or the name of a field. */
bool head_is_token(const char *text);
size_t head_count(const struct head *head, const char *name);
/* The first field's value, or NULL. */
const char *head_value(const struct head *head, const char *name);
/* Whether a field of this name has `token` in its list, in any case. */
bool head_lists(const struct head *head, const char *name, const char *token);
/* Whether the sender means to use the connection again. */
bool head_keeps_alive(const struct head *head);
