/*
 * Writes a merged policy out. Values and file names are untrusted, so they are quoted or escaped.
 */
#include "policy/show.h"

#include <yaml.h>

#include "base/buf.h"
#include "base/text.h"

#define COMMENT_COLUMN 32
#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./=+~-"

/* Profiles are left out: what they say is there already, and would load twice. */
static entries entries_in_force(struct arena *arena, const entries *list,
				const struct policy_option *option)
{
	entries found = { 0 };

	if (!(option->traits & OPTION_KEY) || option->store == STORE_NOTHING)
		return found;
	vec_each(entry, list) {
		if (entry->option != option)
			continue;
		if (!(option->traits & OPTION_REPEATS))
			found.len = 0;
		vec_push(arena, &found, *entry);
	}
	return found;
}

/* The switch as it was written, which `number` may hold negated or as an enum. */
static bool is_on(const struct entry *entry)
{
	struct err unused;
	uint64_t on;

	return value_switch(entry->value.text, &on, &unused) == 0 && on;
}

static int collect(void *out, unsigned char *bytes, size_t len)
{
	buf_add(out, bytes, len);
	return 1;
}

static const char *quote(struct arena *arena, const char *raw)
{
	const char *text = text_to_utf8(arena, raw);
	autobuf struct buf out = { 0 };
	yaml_document_t document;
	yaml_emitter_t emitter;

	if (!yaml_emitter_initialize(&emitter))
		return "\"\"";
	yaml_emitter_set_output(&emitter, collect, &out);
	yaml_emitter_set_width(&emitter, -1);
	/* libyaml would let bidirectional overrides through with the letters. */
	yaml_emitter_set_unicode(&emitter, text_equal(text, text_escape(arena, text)));
	if (yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1)) {
		yaml_document_add_scalar(&document, NULL, (const yaml_char_t *)text, -1,
					 YAML_DOUBLE_QUOTED_SCALAR_STYLE);
		yaml_emitter_dump(&emitter, &document);
	}
	yaml_emitter_delete(&emitter);
	return text_trim_end(arena_strdup(arena, buf_text(&out)));
}

static const char *scalar(struct arena *arena, const struct entry *entry)
{
	const char *text = entry->value.text;

	if (!entry->option->argument)
		return is_on(entry) ? "true" : "false";
	if (text[strspn(text, PLAIN)] || text[0] == '-' || text_equal(text, "~") ||
	    strcasecmp(text, "null") == 0)
		return quote(arena, text);
	return text;
}

static void add_line(struct arena *arena, struct buf *out, const char *lead,
		     const struct entry *entry)
{
	buf_printf(out, "%-*s  # %s\n", COMMENT_COLUMN,
		   arena_printf(arena, "%s %s", lead, scalar(arena, entry)),
		   text_escape(arena, entry->value.origin));
}

static void add_option(struct arena *arena, struct buf *out, const entries *values)
{
	const struct policy_option *option = values->items[0].option;
	const char *indent = option->section ? "  " : "";
	const char *lead = arena_printf(arena, "%s%s:", indent, option->name);

	if (option->traits & OPTION_REPEATS) {
		buf_printf(out, "%s\n", lead);
		lead = arena_printf(arena, "%s  -", indent);
	}
	vec_each(entry, values)
		add_line(arena, out, lead, entry);
}

const char *show_yaml(struct arena *arena, const entries *list)
{
	autobuf struct buf out = { 0 };
	const char *section = NULL;

	buf_add_text(&out, "version: 1\n");
	for (const struct policy_option *option = policy_options; option->name; option++) {
		entries values = entries_in_force(arena, list, option);

		if (!values.len)
			continue;
		if (option->section && !option_in_section(option, section))
			buf_printf(&out, "%s:\n", option->section);
		section = option->section;
		add_option(arena, &out, &values);
	}
	return arena_strdup(arena, out.data);
}

static json_t *entry_json(struct arena *arena, const struct entry *entry)
{
	static const char *const layers[] = {
		[LAYER_DEFAULT] = "default",     [LAYER_PROFILE] = "profile", [LAYER_USER] = "user",
		[LAYER_WORKSPACE] = "workspace", [LAYER_SAVED] = "saved",     [LAYER_FILE] = "file",
		[LAYER_FLAGS] = "flags",
	};
	json_t *value = entry->option->argument
				? json_string(text_to_utf8(arena, entry->value.text))
				: json_boolean(is_on(entry));

	return json_pack("{s:o, s:s, s:s}", "value", value, "origin",
			 text_to_utf8(arena, entry->value.origin), "layer",
			 layers[entry->value.layer]);
}

static json_t *option_json(struct arena *arena, const entries *values)
{
	if (!(values->items[0].option->traits & OPTION_REPEATS))
		return entry_json(arena, &values->items[0]);

	json_t *array = json_array();
	vec_each(entry, values)
		json_array_append_new(array, entry_json(arena, entry));
	return array;
}

static json_t *section_json(json_t *root, const char *section)
{
	if (!section)
		return root;
	if (!json_object_get(root, section))
		json_object_set_new(root, section, json_object());
	return json_object_get(root, section);
}

json_t *show_json(struct arena *arena, const entries *list)
{
	json_t *root = json_object();

	for (const struct policy_option *option = policy_options; option->name; option++) {
		entries values = entries_in_force(arena, list, option);

		if (values.len)
			json_object_set_new(section_json(root, option->section), option->name,
					    option_json(arena, &values));
	}
	return root;
}
