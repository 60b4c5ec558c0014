/* How SHA-1 and SHA-256 alike pad a message and cut it into blocks (FIPS 180-4, 5.1.1). */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define BLOCK_BYTES ((size_t)64)

static inline void sha_blocks(void (*compress)(uint32_t *state, const unsigned char *block),
			      uint32_t *state, const unsigned char *bytes, size_t len)
{
	unsigned char tail[2 * BLOCK_BYTES] = { 0 };
	uint64_t bits = htobe64((uint64_t)len * 8);

	for (; len >= BLOCK_BYTES; len -= BLOCK_BYTES, bytes += BLOCK_BYTES)
		compress(state, bytes);

	size_t tail_len = len + 1 + sizeof(bits) > BLOCK_BYTES ? 2 * BLOCK_BYTES : BLOCK_BYTES;
	if (len)
		memcpy(tail, bytes, len);
	tail[len] = 0x80;
	memcpy(tail + tail_len - sizeof(bits), &bits, sizeof(bits));
	for (size_t at = 0; at < tail_len; at += BLOCK_BYTES)
		compress(state, tail + at);
}
