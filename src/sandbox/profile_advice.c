/* Looks through the user's and the bundled profiles, which are trusted. A broken one is skipped. */
#include "sandbox/profile_advice.h"

#include "base/text.h"
#include "policy/profile.h"

struct offer {
	const char *profile;
	size_t width; /* how many grants the profile has, with those that it includes */
	struct target target;
};

typedef VEC(struct offer) offer_list;

static void add_profile(struct arena *arena, const char *config_dir, const char *name,
			offer_list *offers)
{
	const struct policy_text value = { name, "--profile", LAYER_FLAGS };
	entries asked = { 0 }, content = { 0 };
	size_t width = 0;
	struct target target;
	struct err unused;

	if (entries_add(arena, &asked, option_find(NULL, "profile"), value, &unused) < 0 ||
	    profile_expand(arena, config_dir, &asked, &content, &unused) < 0)
		return;
	vec_each(entry, &content)
		width += entry_is(entry, "allow") || entry_is(entry, "secret");
	vec_each(entry, &content)
		if (entry_is(entry, "allow") &&
		    target_parse(arena, entry->value.text, &target, &unused) == 0)
			vec_push(arena, offers, (struct offer){ name, width, target });
}

static offer_list read_offers(struct arena *arena, const char *config_dir)
{
	strings names = profile_names(arena, config_dir);
	offer_list offers = { 0 };

	vec_each(name, &names)
		add_profile(arena, config_dir, *name, &offers);
	return offers;
}

static const char *narrowest(const offer_list *offers, const struct egress_event *event)
{
	const struct offer *best = NULL;

	vec_each(offer, offers)
		if (text_equal(offer->target.host.text, event->host) &&
		    (event->kind == EVENT_LOOKUP || target_has_port(&offer->target, event->port)) &&
		    (!best || offer->width < best->width))
			best = offer;
	return best ? best->profile : NULL;
}

void profile_advice_add(struct arena *arena, const char *config_dir, blocked_list *lines)
{
	offer_list offers = { 0 };
	bool have_read = false;

	vec_each(line, lines) {
		if (!line->flag || line->last.cause != CAUSE_NO_RULE)
			continue;
		if (!have_read)
			offers = read_offers(arena, config_dir);
		have_read = true;
		line->profile = narrowest(&offers, &line->last);
	}
}
