/* Lists of checked values. entries_add() is the only way in for untrusted text. */
#include "policy/entry.h"

#include "base/text.h"

int entries_add(struct arena *arena, entries *list, const struct policy_option *option,
		struct policy_text value, struct err *err)
{
	struct entry entry = { .option = option, .value = value };

	if (option->parse(value.text, &entry.number, err) < 0)
		return -1;
	vec_push(arena, list, entry);
	return 0;
}

void entries_append(struct arena *arena, entries *list, const entries *more)
{
	vec_each(entry, more)
		vec_push(arena, list, *entry);
}

bool entry_is(const struct entry *entry, const char *name)
{
	return !entry->option->section && text_equal(entry->option->name, name);
}

const struct entry *entries_last(const entries *list, const char *name)
{
	for (size_t i = list->len; i > 0; i--)
		if (entry_is(&list->items[i - 1], name))
			return &list->items[i - 1];
	return NULL;
}

bool entries_switch(const entries *list, const char *name)
{
	const struct entry *entry = entries_last(list, name);

	return entry && entry->number;
}
