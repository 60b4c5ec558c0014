/* SHA-1 (FIPS 180-4), for a file format that has it as its checksum. Nothing may rest on it. */
#pragma once

#include <stddef.h>

#define SHA1_BYTES 20

void sha1(const void *data, size_t len, unsigned char digest[SHA1_BYTES]);
