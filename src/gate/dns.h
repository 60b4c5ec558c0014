/* DNS messages, as far as a resolver that asks nobody needs them. */
#pragma once

#include "base/buf.h"
#include "egress/target.h"

#define DNS_QUERY_MAX_BYTES 1500

enum dns_code {
	DNS_OK = 0,
	DNS_MALFORMED = 1,
	DNS_NO_SUCH_NAME = 3,
	DNS_NOT_IMPLEMENTED = 4,
};

enum {
	DNS_TYPE_A = 1,
	DNS_TYPE_AAAA = 28
};

struct dns_query {
	uint32_t id, flags, type;
	enum dns_code code; /* other than DNS_OK when the query's form settles the answer */
	const char *name;   /* canonical */
	const uint8_t *question;
	size_t question_len;
};

/* False for what deserves no answer. The query points into `packet`. */
bool dns_parse(struct arena *arena, const uint8_t *packet, size_t len, struct dns_query *query);
/* An answer with the query's code, and with `address` unless it is NULL or of another type. */
void dns_answer(const struct dns_query *query, const struct address *address, struct buf *out);
