/* Keeps a digest in bounded memory. The sandbox chooses the events, and may try to flood it. */
#include "sandbox/digest.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "egress/target.h"
#include "policy/value.h"
#include "sandbox/event_json.h"
#include "sandbox/live_rules.h"

#define LINES_KEPT (DIGEST_LINES_MAX / 2) /* the first lines never make room for later ones */
#define OMITTED_TEXT "further denials and failures, not told apart"

struct digest_line {
	struct arena texts;
	struct blocked blocked;
};

static bool alike(const struct egress_event *one, const struct egress_event *other)
{
	if (one->kind != other->kind || one->outcome != other->outcome ||
	    one->cause != other->cause || one->port != other->port ||
	    !text_equal(one->host, other->host))
		return false;
	if (one->kind == EVENT_NOTE || one->cause == CAUSE_SECRET_WITHHELD)
		return text_equal(one->detail, other->detail);
	/* Here the request is the target. */
	return one->cause != CAUSE_REQUEST_RULE ||
	       (text_equal(one->method, other->method) && text_equal(one->path, other->path));
}

static bool for_want_of_rule(const struct egress_event *event)
{
	bool over_tcp = event->kind == EVENT_LOOKUP || event->kind == EVENT_CONNECT ||
			event->kind == EVENT_REQUEST;

	return over_tcp && event->outcome == OUTCOME_DENIED &&
	       (event->cause == CAUSE_NO_RULE || event->cause == CAUSE_PROGRAM ||
		event->cause == CAUSE_PRIVATE);
}

static void remove_line(struct digest *digest, size_t index)
{
	struct digest_line *line = &digest->lines[index];

	arena_free(&line->texts);
	memmove(line, line + 1, (--digest->len - index) * sizeof(*line));
}

/* What came of a lookup says more than the lookup. Tells whether `event` is news. */
static bool reconcile(struct digest *digest, const struct egress_event *event)
{
	for (size_t i = digest->len; i > 0; i--) {
		struct blocked *line = &digest->lines[i - 1].blocked;
		const struct egress_event *last = &line->last;

		if (!text_equal(last->host, event->host))
			continue;
		if (event->kind == EVENT_LOOKUP) {
			if (last->kind != EVENT_LOOKUP && last->outcome == OUTCOME_DENIED &&
			    last->cause == event->cause)
				return false;
		} else if (last->kind == EVENT_LOOKUP) {
			remove_line(digest, i - 1);
		} else if (event->outcome == OUTCOME_ALLOWED && event->port == last->port &&
			   (last->cause == CAUSE_NO_RULE || last->cause == CAUSE_DENY_RULE)) {
			line->allowed_since = true;
		}
	}
	return event->outcome != OUTCOME_ALLOWED || event->cause == CAUSE_SECRET_WITHHELD;
}

/* Higher for what a user more likely has to act on. */
static int weight(const struct egress_event *event)
{
	bool went_through = event->outcome == OUTCOME_AUDITED || event->outcome == OUTCOME_ALLOWED;

	return event->kind == EVENT_LOOKUP ? 0 : went_through ? 1 : 2;
}

static void omit(struct digest *digest, const struct blocked *line)
{
	digest->omitted += line->count;
	if (line->last.time_ms > digest->omitted_ms)
		digest->omitted_ms = line->last.time_ms;
}

/* Gives up the stalest of the lightest lines, unless `event` is lighter still. */
static bool make_room(struct digest *digest, const struct egress_event *event)
{
	size_t chosen = LINES_KEPT;

	for (size_t i = LINES_KEPT + 1; i < digest->len; i++) {
		const struct egress_event *one = &digest->lines[i].blocked.last,
					  *best = &digest->lines[chosen].blocked.last;

		if (weight(one) < weight(best) ||
		    (weight(one) == weight(best) && one->time_ms < best->time_ms))
			chosen = i;
	}
	if (weight(event) < weight(&digest->lines[chosen].blocked.last))
		return false;
	omit(digest, &digest->lines[chosen].blocked);
	remove_line(digest, chosen);
	return true;
}

static struct digest_line *find_line(struct digest *digest, const struct egress_event *event)
{
	for (size_t i = 0; i < digest->len; i++)
		if (alike(&digest->lines[i].blocked.last, event))
			return &digest->lines[i];
	if (digest->len == DIGEST_LINES_MAX && !make_room(digest, event))
		return NULL;
	if (!digest->lines)
		digest->lines = must_realloc(NULL, DIGEST_LINES_MAX * sizeof(*digest->lines));
	digest->lines[digest->len] = (struct digest_line){ 0 };
	return &digest->lines[digest->len++];
}

static bool has_host(struct arena *arena, const struct target *target, const char *host)
{
	struct host_pattern pattern;
	struct err unused;

	return host_pattern_parse(arena, host, &pattern, &unused) == 0 &&
	       host_pattern_covers(&target->host, &pattern);
}

/* Whether this is a denial that `hutch allow` can end, of something that `change` names. */
static bool bears_on(struct arena *arena, const struct rule_change *change,
		     const struct egress_event *event)
{
	const struct target *target = &change->target;
	struct target revoked;
	bool saved;

	if (event->outcome != OUTCOME_DENIED || event->kind == EVENT_DATAGRAM)
		return false;
	if (change->ports.inside || event->kind == EVENT_HOST_PORT)
		return event->kind == EVENT_HOST_PORT && event->port == change->ports.host;
	if (event->kind != EVENT_LOOKUP && !target_has_port(target, event->port))
		return false;
	if (event->cause == CAUSE_DENY_RULE)
		return rule_is_revoke(arena, event->rule, &revoked, &saved) &&
		       (has_host(arena, target, event->host) ||
			has_host(arena, target, event->address));
	return for_want_of_rule(event) && has_host(arena, target, event->host);
}

/* A wildcard reaches no private address, and no grant lifts a narrower denial. */
static bool is_ended_by(struct arena *arena, const struct target *grant,
			const struct egress_event *event)
{
	struct target revoked;
	bool saved;

	if (event->cause == CAUSE_DENY_RULE && rule_is_revoke(arena, event->rule, &revoked, &saved))
		return host_pattern_covers(&revoked.host, &grant->host);
	return event->cause != CAUSE_PRIVATE || grant->host.kind != HOST_WILDCARD;
}

/* From now on the revoke is what stands in the way, so its denials go on the same line. */
static void blame_revoke(struct digest_line *line, const char *origin)
{
	struct egress_event event = line->blocked.last;
	struct arena texts = { 0 };

	line->blocked.allowed_since = false;
	if (event.kind == EVENT_HOST_PORT)
		return;
	event.cause = CAUSE_DENY_RULE;
	event.rule = origin;
	event.detail = "it is revoked";
	line->blocked.last = event_copy(&texts, &event);
	arena_free(&line->texts);
	line->texts = texts;
}

static void join_alike(struct digest *digest)
{
	for (size_t later = digest->len; later-- > 1;) {
		const struct blocked *line = &digest->lines[later].blocked;

		for (size_t i = 0; i < later; i++) {
			if (alike(&digest->lines[i].blocked.last, &line->last)) {
				digest->lines[i].blocked.count += line->count;
				remove_line(digest, later);
				break;
			}
		}
	}
}

static void follow_change(struct digest *digest, const char *origin)
{
	autoarena struct arena arena = { 0 };
	struct rule_change change;
	bool grants;

	if (!rule_change_of_origin(&arena, origin, &change, &grants))
		return;
	if (!change.ports.inside)
		host_requests_settle(&digest->requests, &change.target);
	for (size_t i = 0; i < digest->len; i++) {
		struct blocked *line = &digest->lines[i].blocked;

		if (!bears_on(&arena, &change, &line->last))
			continue;
		if (grants)
			line->allowed_since |= is_ended_by(&arena, &change.target, &line->last);
		else if (line->allowed_since || line->last.cause != CAUSE_DENY_RULE)
			blame_revoke(&digest->lines[i], origin);
	}
	if (!grants)
		join_alike(digest);
}

/* Tells whether the note needs a line. */
static bool take_note(struct digest *digest, const struct blocked *note)
{
	if (note->last.outcome == OUTCOME_FAILED)
		return true;
	if (text_equal(note->last.detail, OMITTED_TEXT))
		omit(digest, note);
	else
		follow_change(digest, note->last.rule);
	return false;
}

struct blocked digest_line_of(struct arena *arena, const struct egress_event *event)
{
	struct blocked one = { .last = event_copy(arena, event), .count = 1 };

	if (!one.last.time_ms)
		one.last.time_ms = clock_us(CLOCK_REALTIME) / 1000;
	return one;
}

void digest_add(struct digest *digest, const struct blocked *more)
{
	if (more->last.kind == EVENT_HOST_REQUEST) {
		host_requests_add(&digest->requests, &more->last);
		return;
	}
	if (more->last.kind == EVENT_NOTE ? !take_note(digest, more)
					  : !reconcile(digest, &more->last))
		return;

	struct digest_line *line = find_line(digest, &more->last);
	if (!line) {
		omit(digest, more);
		return;
	}
	arena_free(&line->texts);
	line->blocked = (struct blocked){ .last = event_copy(&line->texts, &more->last),
					  .count = line->blocked.count + more->count,
					  .allowed_since = more->allowed_since };
}

blocked_list digest_list(struct arena *arena, const struct digest *digest)
{
	const struct egress_event rest = { .time_ms = digest->omitted_ms,
					   .kind = EVENT_NOTE,
					   .detail = OMITTED_TEXT };
	blocked_list list = { 0 };

	for (size_t i = 0; i < digest->len; i++) {
		struct blocked line = digest->lines[i].blocked;

		line.last = event_copy(arena, &line.last);
		line.flag = digest_flag(arena, &line.last);
		vec_push(arena, &list, line);
	}
	if (digest->omitted)
		vec_push(arena, &list,
			 (struct blocked){ .last = event_copy(arena, &rest),
					   .count = digest->omitted });
	for (size_t i = 0; i < digest->requests.len; i++) {
		struct blocked line = { .last = event_copy(arena, &digest->requests.items[i].event),
					.count = 1 };

		line.flag = digest_flag(arena, &line.last);
		vec_push(arena, &list, line);
	}
	return list;
}

void digest_free(struct digest *digest)
{
	for (size_t i = 0; i < digest->len; i++)
		arena_free(&digest->lines[i].texts);
	free(digest->lines);
	host_requests_free(&digest->requests);
	*digest = (struct digest){ 0 };
}

/*
 * The user will paste this, so it must be one host: no wildcard, no network, no option, nothing for
 * a shell.
 */
static const char *one_host(struct arena *arena, const char *host)
{
	struct address address;

	if (host[0] == '-')
		return NULL;
	if (!address_parse(host, &address))
		return host_name_canonical(arena, host, strlen(host));
	return arena_printf(arena, address_is_v4(&address) ? "%s" : "[%s]",
			    address_text(arena, &address));
}

const char *digest_host_to_allow(struct arena *arena, const struct egress_event *event)
{
	bool is_request = event->kind == EVENT_HOST_REQUEST;
	const char *text =
		is_request || for_want_of_rule(event) ? one_host(arena, event->host) : NULL;
	/* Without a port it would open both, and the rule's limits on requests may be on only one.
	 */
	bool needs_port =
		event->cause == CAUSE_PROGRAM || (event->port != 80 && event->port != 443);
	uint64_t number;
	struct err unused;

	if (text && (is_request ? event->port != 0 : event->kind != EVENT_LOOKUP && needs_port))
		text = arena_printf(arena, "%s:%u", text, event->port);
	if (!text || value_allow(text, &number, &unused) < 0)
		return NULL;
	return text[0] == '[' ? arena_printf(arena, "'%s'", text) : text;
}

const char *digest_flag(struct arena *arena, const struct egress_event *event)
{
	const char *host = digest_host_to_allow(arena, event);
	bool to_this_machine = event->cause == CAUSE_OWN_ADDRESS ||
			       (event->kind == EVENT_HOST_PORT && event->cause == CAUSE_NO_RULE);

	if (host)
		return arena_printf(arena, "--allow %s", host);
	if (event->outcome == OUTCOME_DENIED && to_this_machine && event->port &&
	    event->port <= UINT16_MAX)
		return arena_printf(arena, "--host-port %u", event->port);
	return NULL;
}
