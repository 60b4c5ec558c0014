/*
 * A binary encoding in which one function describes a structure for both directions. Reading is
 * bounded: after the first fault every field reads as zero, and codec_done() says no.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/file.h"

struct codec {
	struct buf *out;     /* set when writing */
	struct arena *arena; /* set when reading */
	const char *at;
	size_t left;
	bool failed;
};

struct codec codec_writer(struct buf *out);
struct codec codec_reader(struct arena *arena, const void *data, size_t len);
/* Whether all was read, and read whole. */
bool codec_done(const struct codec *codec);

void codec_raw(struct codec *codec, void *bytes, size_t len);
void codec_u32(struct codec *codec, uint32_t *value);
void codec_u64(struct codec *codec, uint64_t *value);
void codec_bool(struct codec *codec, bool *value);
void codec_bytes(struct codec *codec, struct bytes *bytes);
/* NULL is written as "", and no text reads as NULL. */
void codec_text(struct codec *codec, const char **text);
void codec_strings(struct codec *codec, strings *list);

void *codec_items(struct codec *codec, void *items, size_t *len, size_t *cap, size_t item_size);

/* The length of a list. Its items follow, each described by the caller. */
#define codec_list(codec, vec)                                                     \
	((vec)->items = codec_items(codec, (vec)->items, &(vec)->len, &(vec)->cap, \
				    sizeof(__typeof__((vec)->items[0]))))
