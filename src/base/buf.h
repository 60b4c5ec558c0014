/* A growing byte buffer; zeroed, it is empty. Callers cap what untrusted peers may add. */
#pragma once

#include <stddef.h>

struct buf {
	char *data; /* NUL-terminated once anything was added */
	size_t len, cap;
};

/* Makes room for `len` more bytes and gives their place; buf_commit() counts those filled. */
char *buf_reserve(struct buf *buf, size_t len) __attribute__((returns_nonnull));
void buf_commit(struct buf *buf, size_t len);
void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_char(struct buf *buf, char byte);
void buf_add_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
const char *buf_text(const struct buf *buf) __attribute__((returns_nonnull));
void buf_free(struct buf *buf);

#define autobuf __attribute__((cleanup(buf_free)))
