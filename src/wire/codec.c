/* Little-endian numbers, and strings and lists behind their length. What is read is untrusted. */
#include "wire/codec.h"

#include <endian.h>
#include <string.h>

struct codec codec_writer(struct buf *out)
{
	return (struct codec){ .out = out };
}

struct codec codec_reader(struct arena *arena, const void *data, size_t len)
{
	return (struct codec){ .arena = arena, .at = data, .left = len };
}

bool codec_done(const struct codec *codec)
{
	return !codec->failed && !codec->left;
}

void codec_raw(struct codec *codec, void *bytes, size_t len)
{
	if (codec->out) {
		buf_add(codec->out, bytes, len);
	} else if (codec->failed || len > codec->left) {
		codec->failed = true;
		memset(bytes, 0, len);
	} else if (len) {
		memcpy(bytes, codec->at, len);
		codec->at += len;
		codec->left -= len;
	}
}

void codec_u32(struct codec *codec, uint32_t *value)
{
	uint32_t little = codec->out ? htole32(*value) : 0;

	codec_raw(codec, &little, sizeof(little));
	*value = le32toh(little);
}

void codec_u64(struct codec *codec, uint64_t *value)
{
	uint64_t little = codec->out ? htole64(*value) : 0;

	codec_raw(codec, &little, sizeof(little));
	*value = le64toh(little);
}

void codec_bool(struct codec *codec, bool *value)
{
	uint32_t number = codec->out && *value;

	codec_u32(codec, &number);
	*value = number != 0;
}

/* A count of things that each take at least `least_bytes`, so a lie cannot make us allocate. */
static size_t count(struct codec *codec, size_t len, size_t least_bytes)
{
	uint32_t number = (uint32_t)len;

	codec_u32(codec, &number);
	if (!codec->out && number > codec->left / least_bytes) {
		codec->failed = true;
		return 0;
	}
	return number;
}

void codec_bytes(struct codec *codec, struct bytes *bytes)
{
	bytes->len = count(codec, bytes->len, 1);
	if (!codec->out)
		bytes->data = arena_alloc(codec->arena, bytes->len + 1);
	codec_raw(codec, bytes->data, bytes->len);
}

void codec_text(struct codec *codec, const char **text)
{
	struct bytes bytes = { 0 };

	if (codec->out) {
		size_t len = *text ? strlen(*text) : 0;

		buf_add(codec->out, *text, count(codec, len, 1));
		return;
	}
	codec_bytes(codec, &bytes);
	if (!bytes.data || strlen(bytes.data) != bytes.len)
		codec->failed = true;
	*text = bytes.data;
}

void *codec_items(struct codec *codec, void *items, size_t *len, size_t *cap, size_t item_size)
{
	*len = count(codec, *len, sizeof(uint32_t));
	if (codec->out)
		return items;
	*cap = *len + 1;
	return arena_alloc(codec->arena, *cap * item_size);
}

void codec_strings(struct codec *codec, strings *list)
{
	codec_list(codec, list);
	vec_each(text, list)
		codec_text(codec, text);
}
