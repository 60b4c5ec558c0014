/* A sandbox's certificate authority, and the certificates that it gives the gate to show. */
#pragma once

#include <openssl/x509.h>

#include "base/buf.h"
#include "base/err.h"
#include "egress/target.h"

#define AUTHORITY_LEAVES_MAX 64

struct leaf {
	char host[HOST_NAME_LEN_MAX + 1];
	X509 *certificate;
	time_t minted;
};

struct authority {
	EVP_PKEY *key, *leaf_key;
	X509 *certificate;
	struct leaf leaves[AUTHORITY_LEAVES_MAX];
	size_t oldest;
};

int authority_create(struct authority *authority, struct buf *pem, struct err *err);
/*
 * A certificate of `leaf_key` for a canonical name or an address, or NULL. It is borrowed until
 * the next call.
 */
X509 *authority_leaf(struct authority *authority, const char *host);
