/* The values of HTTPS_PROXY and NO_PROXY. */
#include "fuzz.h"
#include "gate/proxy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	char *text = fuzz_text(data, size);
	const struct proxy *proxy = proxy_parse(&arena, "HTTPS_PROXY", text);
	struct flow flow = { .name = "a.example", .port = 443 };

	require(!proxy == !*text);
	if (proxy && !proxy->problem)
		require(proxy->port > 0 && proxy->port <= UINT16_MAX);
	if (proxy && proxy->authorization)
		require(!strpbrk(proxy->authorization, "\r\n"));
	require(!proxy_is_bypassed(text, &flow) || strchr(text, '*') ||
		strcasestr(text, "example"));
	flow.name = NULL;
	proxy_is_bypassed(text, &flow);
	free(text);
	return 0;
}
