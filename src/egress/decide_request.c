/* The decision on one HTTP request, which is the sandbox's, by the rules of its endpoints. */
#include "base/text.h"
#include "egress/decide.h"
#include "egress/glob.h"
#include "egress/resource.h"

struct inquiry {
	const struct flow *flow;
	const char *method;
	const struct resource *resource;
	const struct reading *reading;
};

/* The origins of what the endpoints have to say on one reading. */
struct findings {
	const char *inspects, *confines, *tolerates_slashes; /* whatever their `path` */
	const char *chosen, *enforces, *takes_slashes;
	const char *allows, *denies, *would_deny;
};

static bool is_empty(const char *text)
{
	return !text || !*text;
}

static bool path_matches(const char *glob, const char *path)
{
	return is_empty(glob) || glob_matches(glob, '/', path);
}

/* For denials: many servers give a path the same meaning with a final slash and without. */
static bool path_resembles(struct arena *arena, const char *glob, const struct reading *reading)
{
	if (path_matches(glob, reading->path) || path_matches(glob, reading->loose_path))
		return true;
	return (text_ends_with(glob, "/") || strstr(glob, "/,") || strstr(glob, "/}")) &&
	       path_matches(glob, arena_printf(arena, "%s/", reading->loose_path));
}

static bool method_matches(const struct request_rule *rule, const char *method)
{
	return is_empty(rule->method) || strcasecmp(rule->method, method) == 0;
}

/* A final `**` also chooses the directory that it stands in. */
static bool endpoint_chooses(struct arena *arena, const struct endpoint *endpoint, const char *path)
{
	return path_matches(endpoint->path, path) ||
	       (text_ends_with(endpoint->path, "/**") &&
		path_matches(endpoint->path, arena_printf(arena, "%s/", path)));
}

static bool value_matches(const struct query_rule *rule, char separator, const char *value)
{
	vec_each(glob, &rule->globs)
		if (glob_matches(*glob, separator, value))
			return true;
	return false;
}

/* Servers differ on which value of a repeated key counts, so each must be allowed. */
static bool query_allows(const struct query_rule *rule, const struct reading *reading)
{
	bool present = false;

	vec_each(pair, &reading->query) {
		if (!text_equal(pair->key, rule->key))
			continue;
		/* As in OpenShell, a dot parts the segments of a value. */
		if (!value_matches(rule, '.', pair->value))
			return false;
		present = true;
	}
	return present;
}

static bool query_denies(const struct query_rule *rule, const struct reading *reading)
{
	vec_each(pair, &reading->query)
		if (text_equal(pair->key, rule->key) && value_matches(rule, '\0', pair->value))
			return true;
	return false;
}

static bool rule_allows(const struct request_rule *rule, const struct inquiry *inquiry)
{
	vec_each(query, &rule->query)
		if (!query_allows(query, inquiry->reading))
			return false;
	return method_matches(rule, inquiry->method) &&
	       path_matches(rule->path, inquiry->reading->path);
}

static bool rule_denies(struct arena *arena, const struct request_rule *rule,
			const struct inquiry *inquiry)
{
	vec_each(query, &rule->query)
		if (!query_denies(query, inquiry->reading))
			return false;
	return method_matches(rule, inquiry->method) &&
	       path_resembles(arena, rule->path, inquiry->reading);
}

static void note(const char **finding, const char *origin)
{
	if (!*finding)
		*finding = origin ? origin : "";
}

/* Without a host, an endpoint has nothing to grant until the name is known to lead into it. */
static bool may_grant(const struct endpoint *endpoint, const struct flow *flow)
{
	return endpoint->target.host.kind != HOST_ANY || !flow->name ||
	       !address_equal(&flow->reached, &(struct address){ 0 });
}

static void consult(struct arena *arena, const struct endpoint *endpoint,
		    const struct inquiry *inquiry, struct findings *found)
{
	bool chosen = endpoint_chooses(arena, endpoint, inquiry->reading->path);

	note(&found->inspects, endpoint->origin);
	if (!endpoint->audit)
		note(&found->confines, endpoint->origin);
	if (endpoint->allow_encoded_slash)
		note(&found->tolerates_slashes, endpoint->origin);
	if (chosen || endpoint_chooses(arena, endpoint, inquiry->reading->loose_path) ||
	    path_resembles(arena, endpoint->path, inquiry->reading))
		vec_each(rule, &endpoint->deny_rules)
			if (rule_denies(arena, rule, inquiry))
				note(endpoint->audit ? &found->would_deny : &found->denies,
				     rule->origin);
	if (!chosen)
		return;
	note(&found->chosen, endpoint->origin);
	if (!endpoint->audit)
		note(&found->enforces, endpoint->origin);
	if (!may_grant(endpoint, inquiry->flow))
		return;
	if (endpoint->allow_encoded_slash)
		note(&found->takes_slashes, endpoint->origin);
	vec_each(rule, &endpoint->rules)
		if (!found->allows && rule_allows(rule, inquiry))
			note(&found->allows, rule->origin);
}

/* The detail is to follow the method and the path. */
static struct verdict weigh(const struct findings *found, const struct resource *resource)
{
	const char *unlisted = "is not among the allowed requests", *listed = "is denied by a rule";
	const char *outside = "is outside the path of every endpoint";
	const enum cause cause = CAUSE_REQUEST_RULE;

	if (found->denies)
		return (struct verdict){ OUTCOME_DENIED, cause, found->denies, listed };
	if (!found->chosen && found->confines)
		return (struct verdict){ OUTCOME_DENIED, cause, found->confines, outside };
	if (resource->has_encoded_slash &&
	    !(found->chosen ? found->takes_slashes : found->tolerates_slashes))
		return (struct verdict){ OUTCOME_DENIED, cause, found->chosen ?: found->inspects,
					 "has an encoded slash, which needs allow_encoded_slash" };
	if (!found->chosen)
		return (struct verdict){ OUTCOME_AUDITED, cause, found->inspects, outside };
	if (!found->allows && found->enforces)
		return (struct verdict){ OUTCOME_DENIED, cause, found->enforces, unlisted };
	if (found->would_deny)
		return (struct verdict){ OUTCOME_AUDITED, cause, found->would_deny, listed };
	if (!found->allows)
		return (struct verdict){ OUTCOME_AUDITED, cause, found->chosen, unlisted };
	return (struct verdict){ OUTCOME_ALLOWED, CAUSE_NONE, found->allows, NULL };
}

static struct verdict decide_reading(struct arena *arena, const struct egress_rules *rules,
				     const struct inquiry *inquiry)
{
	struct findings found = { 0 };

	vec_each(endpoint, &rules->endpoints)
		if (endpoint->inspected && endpoint_matches(endpoint, inquiry->flow))
			consult(arena, endpoint, inquiry, &found);
	return weigh(&found, inquiry->resource);
}

struct verdict decide_request(struct arena *arena, const struct egress_rules *rules,
			      const struct flow *flow, const struct request_line *request,
			      const char **forward)
{
	struct verdict worst = { OUTCOME_ALLOWED, CAUSE_NONE, NULL, NULL };
	struct resource resource;

	*forward = request->target;
	if (!flow_is_inspected(rules, flow))
		return worst;

	const char *fault = resource_parse(arena, request->target, &resource);
	if (fault)
		return (struct verdict){ OUTCOME_DENIED, CAUSE_PROTOCOL, NULL, fault };
	*forward = resource.target;
	for (size_t i = 0; i < resource.reading_count && worst.outcome != OUTCOME_DENIED; i++) {
		struct inquiry inquiry = { flow, request->method, &resource,
					   &resource.readings[i] };
		struct verdict verdict = decide_reading(arena, rules, &inquiry);

		if (worst.outcome == OUTCOME_ALLOWED || verdict.outcome == OUTCOME_DENIED)
			worst = verdict;
	}

	size_t len = strcspn(resource.target, "?"); /* a query may hold tokens */
	if (worst.detail)
		worst.detail =
			arena_printf(arena, "%.32s %.*s %s", request->method,
				     len < 256 ? (int)len : 256, resource.target, worst.detail);
	return worst;
}
