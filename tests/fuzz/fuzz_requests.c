/* A request's target: what is forwarded is normal, and lies where the rules allow it. */
#include "base/scope.h"
#include "base/text.h"
#include "egress/decide.h"
#include "egress/resource.h"
#include "fuzz.h"

static bool is_allowed(struct arena *arena, const char *target, const char **forward)
{
	struct request_rule allow = { .path = "/a/**" }, deny = { .path = "/a/b" };
	struct endpoint endpoint = { .target.host = { HOST_NAME, "x.example" },
				     .inspected = true,
				     .allow_encoded_slash = true,
				     .rules = { &allow, 1, 1 },
				     .deny_rules = { &deny, 1, 1 } };
	struct egress_rules rules = { .endpoints = { &endpoint, 1, 1 } };
	struct flow flow = { .name = "x.example", .port = 443 };

	return decide_request(arena, &rules, &flow, &(struct request_line){ "GET", target },
			      forward)
		       .outcome == OUTCOME_ALLOWED;
}

static void check_normal(struct arena *arena, const char *target, const struct resource *resource)
{
	static const char *const never[] = { "//", "/./", "/../", "/..;", "%2e", "\\", "#", " " };
	size_t len = strcspn(resource->target, "?");
	const char *path = arena_printf(
		arena, "%.*s/", (int)len - (resource->target[len - 1] == '/'), resource->target);
	struct resource again;

	array_each(part, never)
		require(!strcasestr(path, *part));
	require(text_equal(resource->target + len, target + strcspn(target, "?")));
	require(!resource_parse(arena, resource->target, &again));
	require(text_equal(again.target, resource->target));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	autofree char *target = fuzz_text(data, size);
	struct resource resource;
	const char *forward;
	bool allowed = is_allowed(&arena, target, &forward);

	if (resource_parse(&arena, target, &resource)) {
		require(!allowed);
		return 0;
	}
	check_normal(&arena, target, &resource);
	require(text_equal(forward, resource.target));
	require(is_allowed(&arena, resource.target, &forward) == allowed);
	if (allowed) {
		const char *rest = text_after(forward, "/a/b");

		require(text_after(forward, "/a/"));
		require(!rest || (*rest && *rest != '?' && !text_equal(rest, "/")));
	}
	return 0;
}
