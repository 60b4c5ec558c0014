/* Weighs a change to the saved rules against the rest of the user's own policy. */
#include "cli/saved_change.h"

#include "cli/settings_layers.h"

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
	if (!change->denied)
		change->denied = tried.denied;
	return 0;
}

bool saved_revoke(struct arena *arena, struct saved *saved, const struct egress_rules *others,
		  struct rule_change *change)
{
	struct rules_edit trial = rules_edit_begin(arena, others, NULL);
	struct rules_edit edit = rules_edit_begin(arena, &saved->rules, saved->path);
	struct rule_change tried = *change;
	bool granted_live = change->granted;

	rules_edit_revoke(&trial, &tried);
	rules_edit_revoke(&edit, change);

	/* Any allowed name may lead to an address. */
	bool denies =
		!change->ports.inside && (!change->changed || change->granted || tried.granted ||
					  granted_live || change->target.host.kind == HOST_NETWORK);
	if (!denies)
		edit.rules.denials = saved->rules.denials;
	if (change->ports.inside)
		change->granted = tried.changed ? "a policy's host-port" : NULL;
	if (!change->remains)
		change->remains = tried.remains;
	saved->rules = edit.rules;
	return denies;
}
