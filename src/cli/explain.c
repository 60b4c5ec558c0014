/* Says what happened to a connection, and what to do about it. An event's text is untrusted. */
#include "cli/explain.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "egress/target.h"
#include "sandbox/event_json.h"
#include "sandbox/live_rules.h"
#include "sandbox/trail.h"

#define BRIEF_LINES_MAX 6
#define SSH_PORT 22

static const struct {
	const char *reason;    /* for an event without a detail */
	const char *with_flag; /* comes before the flag */
	const char *advice;    /* where no flag would help */
} causes[CAUSES] = {
	[CAUSE_NO_RULE] = { "no rule allows it", "allow it with", NULL },
	[CAUSE_DENY_RULE] = { "it is denied", NULL, "no flag overrides a denial" },
	[CAUSE_PROGRAM] = { "the rule is for other programs", "allow it for all programs with",
			    "add the program to that rule's binaries" },
	[CAUSE_PRIVATE] = { "a wildcard does not reach private addresses", "name it exactly, with",
			    "allow it by its exact name" },
	[CAUSE_ALLOWED_IPS] = { "its address is outside allowed_ips", NULL,
				"add the address to that rule's allowed_ips" },
	[CAUSE_OWN_ADDRESS] = { "it leads to this machine", "reach it as localhost, with", NULL },
	[CAUSE_NEVER_ADDRESS] = { "its address is link-local or unroutable", NULL,
				  "no rule can allow that" },
	[CAUSE_OTHER_NAME] = { "the client asked for another host", NULL,
			       "connect to that host by its own name" },
	[CAUSE_REQUEST_RULE] = { "the request rules do not allow it", NULL,
				 "change that rule to let it through" },
	[CAUSE_PROTOCOL] = { "hutch cannot check this traffic", NULL, NULL },
	[CAUSE_LIMIT] = { "a limit was reached", NULL, "`man hutch` lists the limits" },
	[CAUSE_UPSTREAM] = { "the host could not be reached", NULL, NULL },
	[CAUSE_SECRET_WITHHELD] = { "the secret is not for this request", NULL, NULL },
	[CAUSE_UNNOTED] = { "no rule allows an address", NULL,
			    "use the host's name, or allow its ADDRESS:PORT" },
};

static const char *const outcomes[OUTCOMES] = {
	[OUTCOME_DENIED] = "blocked",
	[OUTCOME_ALLOWED] = "allowed",
	[OUTCOME_AUDITED] = "audited",
	[OUTCOME_FAILED] = "failed",
};

static const char *place_of(struct arena *arena, const struct egress_event *event)
{
	const char *host = *event->host ? event->host : event->address;

	if (!*host)
		return "an address";
	return event->port ? host_port_text(arena, host, event->port) : host;
}

static const char *subject_of(struct arena *arena, const struct egress_event *event)
{
	const char *place = place_of(arena, event);

	switch (event->kind) {
	case EVENT_DATAGRAM:
		return arena_printf(arena, "UDP to %s", place);
	case EVENT_HOST_PORT:
		return arena_printf(arena, "host port %u", event->port);
	case EVENT_PUBLISHED:
		return arena_printf(arena, "published port %u", event->port);
	case EVENT_SSH_AGENT:
		return "the SSH agent";
	default:
		return arena_printf(arena, "%s%s%s%s", event->method, *event->method ? " " : "",
				    place, event->path);
	}
}

static void add_head(struct arena *arena, struct buf *out, const struct egress_event *event)
{
	if (event->kind == EVENT_NOTE)
		buf_printf(out, "note: %s", event->detail);
	else if (event->kind == EVENT_LOOKUP)
		buf_printf(out, "%s was looked up and is not allowed", event->host);
	else if (event->cause == CAUSE_SECRET_WITHHELD)
		buf_printf(out, "sent %s with a placeholder", subject_of(arena, event));
	else
		buf_printf(out, "%s %s", outcomes[event->outcome], subject_of(arena, event));
}

static void add_rule(struct buf *out, const struct egress_event *event)
{
	const char *rule = event->rule;
	/* A rule from a file begins with its key, as in "allow: x.com at FILE". */
	bool has_key = text_after(rule + strcspn(rule, ": "), ": ");

	if (*rule && event->kind != EVENT_PUBLISHED && event->cause != CAUSE_SECRET_WITHHELD)
		buf_printf(out, " (%s%s)", has_key ? "" : "rule: ", rule);
}

static void add_reason(struct arena *arena, struct buf *out, const struct egress_event *event)
{
	const char *reason = *event->detail ? event->detail : causes[event->cause].reason;
	/* The line has named the request already. */
	const char *predicate = text_after(
		event->detail, arena_printf(arena, "%s %s ", event->method, event->path));

	if (event->kind == EVENT_LOOKUP && event->cause == CAUSE_NO_RULE)
		return;
	if (predicate)
		buf_printf(out, ": it %s", predicate);
	else if (reason)
		buf_printf(out, ": %s", reason);
	if (!reason || !strstr(reason, event->rule))
		add_rule(out, event);
	if (*event->secret)
		buf_printf(out, ", with the secret %s", event->secret);
}

const char *explain_for_shell(struct arena *arena, const char *host)
{
	return strpbrk(host, "*[") ? arena_printf(arena, "'%s'", host) : host;
}

static void add_flags(struct buf *out, const struct blocked *line)
{
	buf_printf(out, "; %s %s", causes[line->last.cause].with_flag, line->flag);
	if (line->profile)
		buf_printf(out, ", or --profile %s", line->profile);
	if (line->last.port == SSH_PORT && line->last.kind == EVENT_CONNECT)
		buf_add_text(out, " (SSH keys come by --ssh-agent)");
}

static void add_advice(struct arena *arena, struct buf *out, const struct blocked *line)
{
	const struct egress_event *event = &line->last;
	const char *advice = causes[event->cause].advice;
	struct target revoked;
	bool saved;

	if (line->allowed_since)
		buf_printf(out, "; it was allowed later%s%s",
			   line->flag ? "; to allow it from the start, use " : "",
			   line->flag ? line->flag : "");
	else if (line->flag)
		add_flags(out, line);
	else if (event->cause == CAUSE_DENY_RULE &&
		 rule_is_revoke(arena, event->rule, &revoked, &saved))
		buf_printf(out, "; `hutch allow . %s%s` lifts that", saved ? "--save " : "",
			   explain_for_shell(arena, target_text(arena, &revoked)));
	else if (event->outcome == OUTCOME_AUDITED)
		buf_add_text(out, "; it went through, as the rule is not enforced");
	else if (event->kind == EVENT_DATAGRAM)
		buf_add_text(out, "; only TCP can be allowed");
	else if (event->outcome == OUTCOME_DENIED && advice)
		buf_printf(out, "; %s", advice);
}

const char *explain_reason(struct arena *arena, const struct egress_event *request)
{
	autobuf struct buf out = { 0 };

	/* It can neither close its quotes, nor pad itself out to what looks like a line of ours. */
	strings words = text_split(arena, request->reason, " ");
	vec_each(word, &words) {
		buf_add_text(&out, out.len ? " " : "");
		for (const char *at = *word; *at; at++)
			buf_printf(&out, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
	}
	return out.len ? arena_printf(arena, "in the agent's words: \"%s\"", out.data) : NULL;
}

static const char *request_line(struct arena *arena, const struct blocked *line)
{
	const char *reason = explain_reason(arena, &line->last);

	return arena_printf(arena, "the agent asked for %s%s%s%s%s", place_of(arena, &line->last),
			    line->flag ? "; allow it with " : "", line->flag ?: "",
			    reason ? "; " : "", reason ?: "");
}

const char *explain_line(struct arena *arena, const struct blocked *line)
{
	const struct egress_event *event = &line->last;
	autobuf struct buf out = { 0 };

	if (event->kind == EVENT_HOST_REQUEST)
		return request_line(arena, line);
	add_head(arena, &out, event);
	if (line->count > 1)
		buf_printf(&out, " (%" PRIu64 " times)", line->count);
	if (event->kind != EVENT_NOTE) {
		add_reason(arena, &out, event);
		add_advice(arena, &out, line);
	}
	return arena_strdup(arena, buf_text(&out));
}

static const char *format_time(struct arena *arena, time_t seconds, bool in_utc)
{
	char text[64] = "";
	struct tm parts;

	if ((in_utc ? gmtime_r : localtime_r)(&seconds, &parts))
		strftime(text, sizeof(text), in_utc ? "%FT%T" : "%F %T", &parts);
	return arena_strdup(arena, text);
}

const char *explain_time(struct arena *arena, uint64_t time_ms)
{
	return format_time(arena, (time_t)(time_ms / 1000), false);
}

const char *explain_utc(struct arena *arena, int64_t time_s)
{
	const char *text = format_time(arena, time_s, true);

	return *text ? arena_printf(arena, "%sZ", text) : NULL;
}

static const char *utc_to_the_ms(struct arena *arena, uint64_t time_ms)
{
	return arena_printf(arena, "%s.%03uZ", format_time(arena, (time_t)(time_ms / 1000), true),
			    (unsigned)(time_ms % 1000));
}

enum rank {
	RANK_BREAKDOWN, /* of the gate, which the keeper has said at once */
	RANK_REQUESTED,
	RANK_BLOCKED,
	RANK_FAILED,
	RANK_LOOKUP,
	RANK_HARMLESS,
	RANK_REST,
	RANKS
};

static enum rank rank_of(const struct blocked *line)
{
	if (line->last.kind == EVENT_HOST_REQUEST)
		return RANK_REQUESTED;
	if (line->last.kind == EVENT_NOTE)
		return line->last.outcome == OUTCOME_FAILED && line->last.cause != CAUSE_LIMIT
			       ? RANK_BREAKDOWN
			       : RANK_REST;
	if (line->allowed_since || line->last.outcome == OUTCOME_AUDITED)
		return RANK_HARMLESS;
	if (line->last.kind == EVENT_LOOKUP)
		return RANK_LOOKUP;
	return line->last.outcome == OUTCOME_DENIED ? RANK_BLOCKED : RANK_FAILED;
}

static blocked_list order_from(struct arena *arena, const blocked_list *lines, enum rank first)
{
	blocked_list ordered = { 0 };

	for (enum rank rank = first; rank < RANKS; rank++)
		vec_each(line, lines)
			if (rank_of(line) == rank)
				vec_push(arena, &ordered, *line);
	return ordered;
}

blocked_list explain_order(struct arena *arena, const blocked_list *lines)
{
	return order_from(arena, lines, RANK_BREAKDOWN);
}

strings explain_briefly(struct arena *arena, const blocked_list *lines, const char *name)
{
	blocked_list ordered = order_from(arena, lines, RANK_REQUESTED);
	size_t shown = ordered.len > BRIEF_LINES_MAX + 1 ? BRIEF_LINES_MAX : ordered.len;
	strings brief = { 0 };

	for (size_t i = 0; i < shown; i++)
		vec_push(arena, &brief, explain_line(arena, &ordered.items[i]));
	if (shown == ordered.len)
		return brief;

	bool overflowed = ordered.items[ordered.len - 1].last.kind == EVENT_NOTE;
	vec_push(arena, &brief,
		 arena_printf(arena, "and %s%zu more; see `hutch why%s%s`",
			      overflowed ? "at least " : "", ordered.len - shown, name ? " " : "",
			      name ? name : ""));
	return brief;
}

const char *explain_first_host(struct arena *arena, const blocked_list *lines)
{
	blocked_list ordered = explain_order(arena, lines);

	vec_each(line, &ordered) {
		const char *host = digest_host_to_allow(arena, &line->last);

		if (host && !line->allowed_since)
			return host;
	}
	return NULL;
}

json_t *explain_json(struct arena *arena, const struct blocked *line, bool counted)
{
	json_t *object = json_pack("{s:s}", "time", utc_to_the_ms(arena, line->last.time_ms));

	json_object_update_new(object,
			       counted ? trail_digest_json(line) : event_to_json(&line->last));
	if (line->flag)
		json_object_set_new(object, "flag", json_string(line->flag));
	return object;
}

json_t *explain_list_json(struct arena *arena, const blocked_list *lines)
{
	json_t *array = json_array();

	vec_each(line, lines)
		if (line->last.kind != EVENT_HOST_REQUEST)
			json_array_append_new(array, explain_json(arena, line, true));
	return array;
}

const char *explain_grant(struct arena *arena, const struct blocked *line, const char *running)
{
	const char *host = digest_host_to_allow(arena, &line->last);

	if (!host || line->last.kind != EVENT_HOST_REQUEST)
		return NULL;
	return arena_printf(arena, "hutch allow %s %s", running ?: ". --save", host);
}

json_t *explain_requests_json(struct arena *arena, const blocked_list *lines, const char *running)
{
	json_t *array = json_array();

	vec_each(line, lines) {
		const char *command = explain_grant(arena, line, running);

		if (!command)
			continue;

		json_t *object = explain_json(arena, line, false);
		json_object_set_new(object, "command", json_from_bytes(command));
		json_array_append_new(array, object);
	}
	return array;
}
