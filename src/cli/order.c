/* Tells what `hutch allow` or `hutch revoke` changed, and what still stands in its way. */
#include "cli/order.h"

#include "cli/say.h"

json_t *order_item_json(struct arena *arena, const struct item *item)
{
	return json_pack("{s:s}", item->live.ports.inside ? "host_port" : "host",
			 rule_change_value(arena, &item->live));
}

static void say_live(const struct order *order, const struct item *item, const char *what)
{
	static const char *const results[2][2] = { { "was not allowed", "is now revoked" },
						   { "was allowed already", "is now allowed" } };

	if (order->pending)
		say("%s is suspended, and will %s %s as it resumes", order->sandbox.name,
		    order->verb, what);
	else
		say("%s %s in %s", what, results[order->grants][item->live.changed],
		    order->sandbox.name);
}

static void say_kept(const struct order *order, const struct item *item, const char *what)
{
	const char *granted = item->kept.granted;

	if (order->grants)
		say("%s is %s for the repository", what,
		    item->file_changed ? "saved" : "already saved");
	else if (item->denial_saved)
		say("a denial of %s is %s for the repository; it beats --allow and profiles", what,
		    item->file_changed ? "saved" : "already saved");
	else if (granted)
		say("%s comes back in the next run: take it out of %s", what, granted);
	else if (item->file_changed)
		say("%s is no longer saved for the repository%s", what,
		    item->kept.ports.inside ? "" : "; revoke it again to deny it to profiles too");
	else
		say("%s was not allowed for the repository, so nothing is saved", what);
}

static const char *still_allowed(const struct order *order, const struct item *item)
{
	return order->sandbox.name ? item->live.remains : item->kept.remains;
}

static const char *still_denied(const struct item *item)
{
	return item->live.denied ? item->live.denied : item->kept.denied;
}

static void say_results(const struct order *order)
{
	struct arena *arena = order->context->arena;

	vec_each(item, &order->items) {
		const char *what = rule_change_text(arena, &item->live);

		if (order->sandbox.name)
			say_live(order, item, what);
		if (order->arguments.save)
			say_kept(order, item, what);
		if (item->live.limited)
			say("its requests still have to pass %s", item->live.limited);
		if (still_denied(item))
			say("still denied: %s; a wider grant lifts no denial", still_denied(item));
		if (still_allowed(order, item))
			say("%s is still allowed; '%s' stands for every port",
			    still_allowed(order, item),
			    target_text(arena, &(struct target){ .host = item->live.target.host }));
	}
}

static void print_json(const struct order *order)
{
	bool answered = order->sandbox.name && !order->pending;
	json_t *changes = json_array();

	vec_each(item, &order->items) {
		json_t *object = order_item_json(order->context->arena, item);

		json_object_update_new(
			object,
			json_pack("{s:o, s:b, s:s?, s:s?}", "changed",
				  answered ? json_boolean(item->live.changed) : json_null(),
				  "saved", item->file_changed, "still_allowed",
				  still_allowed(order, item), "still_denied", still_denied(item)));
		json_array_append_new(changes, object);
	}
	say_json(json_pack("{s:o, s:b, s:o, s:o}", "name", say_json_text(order->sandbox.name),
			   "pending", order->pending, "saved_file",
			   say_json_text(order->saved.path), "changes", changes));
}

void order_report(const struct order *order)
{
	(order->arguments.json ? print_json : say_results)(order);
}
