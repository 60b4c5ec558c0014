/* The certificate authorities that the host trusts, loaded only as far as a server needs them. */
#pragma once

#include <openssl/ssl.h>

#include "base/file.h"
#include "wire/gate.h"

struct anchors {
	VEC(struct bytes) bundles;
	const strings *dirs;
	size_t sources_loaded;
};

/* Reads the user's bundles, before a sandbox can change them. `setup` must outlive `anchors`. */
void anchors_read(struct arena *arena, const struct gate_setup *setup, struct anchors *anchors);
/* Makes every connection of `context` verify its server. */
void anchors_attach(struct anchors *anchors, SSL_CTX *context);
