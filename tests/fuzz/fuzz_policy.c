/* A policy file: what loads is shown as a file that loads again, to the same number of rules. */
#include "fuzz.h"
#include "policy/load.h"
#include "policy/network.h"
#include "policy/show.h"

static size_t count_rules(const entries *list)
{
	size_t count = 0;

	vec_each(entry, list)
		if (entry->network)
			vec_each(endpoint, &entry->network->endpoints)
				count += 1 + endpoint->rules.len + endpoint->deny_rules.len +
					 endpoint->programs.len + endpoint->allowed_ips.len;
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	struct bytes bytes = { arena_copy(&arena, data, size), size };
	entries list = { 0 }, again = { 0 };
	struct err err;

	if (load_entries(&arena, "a", bytes, LAYER_FILE, &list, &err) < 0)
		return 0;
	json_decref(show_json(&arena, &list));
	bytes.data = arena_strdup(&arena, show_yaml(&arena, &list));
	bytes.len = strlen(bytes.data);
	require(load_entries(&arena, "b", bytes, LAYER_FILE, &again, &err) == 0);
	require(count_rules(&again) == count_rules(&list));
	return 0;
}
