/* Lists of certificates, and their form as text. */
#pragma once

#include "base/buf.h"
#include "base/file.h"

typedef VEC(struct bytes) certificates; /* each in DER */

bool certificates_contain(const certificates *list, struct bytes certificate);

/* The certificates in `text` that may vouch for a server. Keys and all else are left behind. */
certificates pem_read(struct arena *arena, struct bytes text);
void pem_write(struct buf *out, struct bytes certificate);
