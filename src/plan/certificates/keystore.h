/* Java's key stores. */
#pragma once

#include "plan/certificates/pem.h"

/*
 * Writes a JKS store with the entries of `store`, and those of `more` that it lacks. False unless
 * `store` is JKS, or PKCS12 without a password: what Java itself can read without being given one.
 */
bool keystore_extend(struct bytes store, const certificates *more, struct buf *out);
