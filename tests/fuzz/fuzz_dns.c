/* DNS queries. An answer matches its query, and is never much longer. */
#include "fuzz.h"
#include "gate/dns.h"

#define RECORD_MAX_BYTES 28

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf answer = { 0 };
	struct dns_query query, again;
	struct address address;

	if (!dns_parse(&arena, data, size, &query))
		return 0;
	if (query.code == DNS_OK) {
		const char *name = host_name_canonical(&arena, query.name, strlen(query.name));

		require(name && strcmp(name, query.name) == 0);
		require(strlen(name) + 6 == query.question_len); /* so it was read whole */
	}
	require(address_parse(size % 2 ? "198.18.64.0" : "::1", &address));
	dns_answer(&query, &address, &answer);
	require(answer.len <= size + RECORD_MAX_BYTES && memcmp(answer.data, data, 2) == 0);
	/* Two resolvers must not be able to keep each other busy. */
	require(!dns_parse(&arena, (const uint8_t *)answer.data, answer.len, &again));
	return 0;
}
