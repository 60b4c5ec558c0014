/* A bounded cursor over DER, which may be anyone's. */
#pragma once

#include <string.h>

#include "base/file.h"

enum {
	DER_INTEGER = 0x02,
	DER_BIT_STRING = 0x03,
	DER_OCTET_STRING = 0x04,
	DER_OID = 0x06,
	DER_BMP_STRING = 0x1e,
	DER_SEQUENCE = 0x30,
	DER_SET = 0x31,
	DER_CONTEXT_0 = 0xa0,
};

/*
 * Takes the next value off `from` and gives its contents. If the value is cut or has another tag,
 * `from` stays and the result's data is NULL. Nothing can be taken from that, so calls nest.
 */
struct bytes der_take(struct bytes *from, unsigned char tag);
/* The same without moving on. */
struct bytes der_first(struct bytes from, unsigned char tag);

/* Whether `bytes` are those of a string literal. */
#define der_is(bytes, literal) \
	((bytes).len == sizeof(literal) - 1 && memcmp((bytes).data, literal, (bytes).len) == 0)

/* Takes a whole value that has the outline of an X.509 certificate, which no key has. */
struct bytes der_take_certificate(struct bytes *from);
