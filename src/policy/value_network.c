/* Checks the values of the network's options. The text is untrusted. */
#include "base/text.h"
#include "egress/http.h"
#include "egress/rules.h"
#include "policy/value.h"

#define HEADER_LEN_MAX 128

int value_allow(const char *text, uint64_t *number, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct target target;

	*number = 0;
	if (target_parse(&arena, text, &target, err) < 0)
		return -1;
	return host_pattern_check_reachable(&target.host, err);
}

int value_deny(const char *text, uint64_t *number, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct target target;

	*number = 0;
	return target_parse(&arena, text, &target, err);
}

int value_secret(const char *text, uint64_t *number, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct secret secret;

	*number = 0;
	return secret_parse(&arena, text, &secret, err);
}

int value_header(const char *text, uint64_t *number, struct err *err)
{
	static const char *const framing[] = {
		"connection", "content-length",    "expect",
		"host",       "keep-alive",        "te",
		"trailer",    "transfer-encoding", "proxy-connection",
		"upgrade",
	};
	size_t len = strspn(text, HTTP_TOKEN_BYTES);

	*number = 0;
	/* What follows the name may be the secret, and is not quoted back. */
	if (!len || text[len] || len > HEADER_LEN_MAX)
		return fail(err, 0,
			    "expected only the name of one header, as in X-Auth-Token, of at most "
			    "%d characters",
			    HEADER_LEN_MAX);
	array_each(header, framing)
		if (strcasecmp(*header, text) == 0)
			return fail(err, 0,
				    "%s frames or routes a request, and cannot take a secret",
				    text);
	return 0;
}

int value_publish(const char *text, uint64_t *number, struct err *err)
{
	struct port_pair pair;

	*number = 0;
	return port_pair_parse(text, &pair, err);
}

int value_host_port(const char *text, uint64_t *number, struct err *err)
{
	struct port_pair pair;

	*number = 0;
	if (port_pair_parse(text, &pair, err) < 0)
		return -1;
	if (!pair.host)
		return fail(err, 0, "HOSTPORT cannot be 0: name the port that the host listens on");
	return 0;
}
