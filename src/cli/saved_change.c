/* Weighs a change to the saved rules against the rest of the user's own policy. */
#include "cli/saved_change.h"

#include "base/text.h"
#include "cli/names.h"
#include "cli/settings_layers.h"
#include "sandbox/trail.h"

static void add_secret_hosts(struct arena *arena, const struct policy_text *text,
			     struct egress_rules *rules)
{
	struct secret secret;
	struct err unused;

	if (secret_parse(arena, text->text, &secret, &unused) < 0)
		return;
	vec_each(target, &secret.targets)
		vec_push(arena, &rules->endpoints,
			 (struct endpoint){ .target = *target, .origin = text->origin });
}

int saved_other_rules(const struct context *context, struct egress_rules *others, struct err *err)
{
	struct layers layers = { 0 };
	struct merged merged;

	if (layers_read(context, &layers, err) < 0 ||
	    layers_merge(context, &layers, &merged, err) < 0)
		return -1;
	vec_each(entry, &merged.entries)
		if (entry->value.layer != LAYER_SAVED)
			saved_add_entry(context->arena, entry, others);
	vec_each(secret, &merged.policy.secret)
		add_secret_hosts(context->arena, secret, others);
	vec_each(endpoint, &merged.policy.openshell.endpoints)
		vec_push(context->arena, &others->endpoints, *endpoint);
	return 0;
}

int saved_allow(struct arena *arena, struct saved *saved, const struct egress_rules *others,
		struct rule_change *change, struct err *err)
{
	struct rules_edit trial = rules_edit_begin(arena, others, NULL);
	struct rules_edit edit = rules_edit_begin(arena, &saved->rules, saved->path);
	struct rule_change tried = *change;

	if (rules_edit_allow(&trial, &tried, err) < 0 || rules_edit_allow(&edit, change, err) < 0)
		return -1;
	saved->rules = edit.rules;
	return 0;
}

static bool let_through(struct arena *arena, const struct egress_event *event,
			const struct target *target)
{
	struct target reached;
	struct err unused;

	return event->kind == EVENT_CONNECT && event->outcome == OUTCOME_ALLOWED &&
	       target_parse(arena, host_port_text(arena, event->host, event->port), &reached,
			    &unused) == 0 &&
	       targets_overlap(&reached, target);
}

/* A profile that the command's name chose, or a host that was learned, shows in no layer. */
static const char *grant_in_last_run(const struct context *context, const struct saved *saved,
				     const struct target *target)
{
	autonamed struct named last = NAMED_NONE;
	struct err unused;

	if (name_resolve(context, NAME_HERE, CHOOSE_NEWEST, &last, &unused) <= 0)
		return NULL;

	autotrail struct trail_reader reader =
		trail_reader(trail_path(context->arena, &context->host, last.name));
	for (;;) {
		autoarena struct arena arena = { 0 };
		struct trail_entry entry;

		if (trail_next(&arena, &reader, &entry, &unused) <= 0)
			return NULL;
		if (let_through(&arena, &entry.line.last, target) &&
		    !rule_is_adjustable(entry.line.last.rule, saved->path))
			return arena_strdup(context->arena, entry.line.last.rule);
	}
}

void saved_revoke(const struct context *context, struct saved *saved,
		  const struct egress_rules *others, struct rule_change *change)
{
	struct rules_edit trial = rules_edit_begin(context->arena, others, NULL);
	struct rules_edit edit = rules_edit_begin(context->arena, &saved->rules, saved->path);
	struct rule_change tried = *change;
	const char *granted = change->granted;

	rules_edit_revoke(&trial, &tried);
	rules_edit_revoke(&edit, change);
	if (change->ports.inside) {
		change->granted = tried.changed ? "a policy's host-port" : NULL;
	} else {
		if (!change->granted)
			change->granted = granted ? granted : tried.granted;
		if (!change->granted && change->target.host.kind == HOST_NETWORK)
			change->granted = "any allowed name that leads there";
		if (!change->granted && !change->changed)
			change->granted = grant_in_last_run(context, saved, &change->target);
		if (!change->granted)
			edit.rules.denials = saved->rules.denials;
		if (!change->remains)
			change->remains = tried.remains;
	}
	saved->rules = edit.rules;
}
