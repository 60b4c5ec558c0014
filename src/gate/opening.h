/* Tells from a client's first bytes which protocol it speaks, and which server it names. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum opening_kind {
	OPENING_MALFORMED, /* a server might find a name in it that we do not */
	OPENING_PART_OF_TLS,
	OPENING_PART_OF_LINE, /* of a first line that may turn out to be HTTP's */
	OPENING_TLS,
	OPENING_HTTP,
	OPENING_DOUBTFUL, /* another protocol, or a way to have a web server take a name unchecked
			   */
	OPENING_OTHER,
};

struct opening {
	enum opening_kind kind;
	const char *server_name; /* of a ClientHello, as it was written; may be NULL */
	bool refuses_http1;      /* it offers protocols, and that is not among them */
};

struct opening opening_read(struct arena *arena, const uint8_t *bytes, size_t len);
