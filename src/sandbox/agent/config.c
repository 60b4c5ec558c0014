/* Parses, edits and prints settings files. Their text is untrusted. */
#include "sandbox/agent/config.h"

#include "base/scope.h"
#include "base/text.h"
#include "policy/document.h"
#include "policy/toml.h"

enum config_format config_format_of(const char *path)
{
	static const struct {
		const char *suffix;
		enum config_format format;
	} formats[] = {
		{ ".json", CONFIG_JSON }, { ".jsonc", CONFIG_JSON }, { ".toml", CONFIG_TOML },
		{ ".yaml", CONFIG_YAML }, { ".yml", CONFIG_YAML },
	};

	array_each(known, formats)
		if (text_ends_with(path, known->suffix))
			return known->format;
	return CONFIG_NONE;
}

static size_t comment_len(const char *text)
{
	const char *end = text_after(text, "/*") ? strstr(text + 2, "*/") : NULL;

	if (end)
		return (size_t)(end + 2 - text);
	return text_after(text, "//") || text_after(text, "/*") ? strcspn(text, "\n") : 0;
}

/* Turns comments and trailing commas into spaces. */
static void blank_extensions(char *text)
{
	char *comma = NULL;
	bool in_string = false;

	for (char *at = text; *at; at++) {
		size_t len = in_string ? 0 : comment_len(at);

		memset(at, ' ', len);
		if (in_string && *at == '\\' && at[1])
			at++;
		else if (*at == '"')
			in_string = !in_string;
		else if (comma && (*at == ']' || *at == '}'))
			*comma = ' ';
		if (!strchr(" \t\r\n", *at))
			comma = !in_string && *at == ',' ? at : NULL;
	}
}

static json_t *parse_json(struct arena *arena, struct bytes text)
{
	char *copy = arena_copy(arena, text.data, text.len);

	blank_extensions(copy);
	return strspn(copy, " \t\r\n") == text.len ? json_object()
						   : json_loadb(copy, text.len, 0, NULL);
}

static json_t *from_node(const struct node *node)
{
	const struct node *const *children = node->children.items;

	if (node->kind == NODE_NULL)
		return json_null();
	if (node->kind == NODE_SCALAR) {
		json_auto_t *typed = json_loads(node->text, JSON_DECODE_ANY, NULL);

		return json_is_number(typed) || json_is_boolean(typed) ? json_incref(typed)
								       : json_string(node->text);
	}

	json_t *tree = node->kind == NODE_LIST ? json_array() : json_object();
	for (size_t i = 0; i < node->children.len; i++) {
		if (node->kind == NODE_LIST)
			json_array_append_new(tree, from_node(children[i]));
		else if (i % 2)
			json_object_set_new(tree, children[i - 1]->text, from_node(children[i]));
	}
	return tree;
}

static json_t *parse_yaml(struct arena *arena, struct bytes text)
{
	const struct node *root;
	struct err ignored;

	if (document_parse(arena, "", text, &root, &ignored) < 0 || root->kind == NODE_SCALAR)
		return NULL;
	return root->kind == NODE_NULL ? json_object() : from_node(root);
}

json_t *config_parse(enum config_format format, struct bytes text)
{
	autoarena struct arena arena = { 0 };

	if (format == CONFIG_TOML)
		return toml_parse(text, NULL);
	return format == CONFIG_YAML ? parse_yaml(&arena, text) : parse_json(&arena, text);
}

static int add_bytes(const char *bytes, size_t len, void *context)
{
	struct buf *out = context;

	buf_add(out, bytes, len);
	return out->len <= CONFIG_BYTES_MAX ? 0 : -1;
}

/* JSON is YAML, too. Fifteen digits print 0.1 as it was written. */
static bool print_json(struct buf *out, json_t *tree)
{
	return json_dump_callback(tree, add_bytes, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) ==
		       0 &&
	       add_bytes("\n", 1, out) == 0;
}

struct bytes config_print(struct arena *arena, enum config_format format, json_t *tree)
{
	autobuf struct buf out = { 0 };

	if (!(format == CONFIG_TOML ? toml_print(&out, tree, CONFIG_BYTES_MAX)
				    : print_json(&out, tree)))
		return (struct bytes){ 0 };
	return (struct bytes){ arena_copy(arena, buf_text(&out), out.len), out.len };
}

json_t *config_pick(json_t *tree, const strings *keys)
{
	json_t *picked = json_object();

	vec_each(key, keys)
		if (json_object_get(tree, *key))
			json_object_set(picked, *key, json_object_get(tree, *key));
	return picked;
}

bool config_preset(enum config_format format, json_t *tree, const char *preset)
{
	autoarena struct arena arena = { 0 };
	size_t len = strcspn(preset, "=");
	strings names = text_split(&arena, arena_copy(&arena, preset, len), ".");
	const char *text = preset + len + 1, *last = names.items[names.len - 1];
	json_t *value =
		format == CONFIG_TOML ? json_string(text) : json_loads(text, JSON_DECODE_ANY, NULL);

	for (size_t i = 0; i + 1 < names.len; i++) {
		if (!json_is_object(json_object_get(tree, names.items[i])))
			json_object_set_new(tree, names.items[i], json_object());
		tree = json_object_get(tree, names.items[i]);
	}

	bool replaces =
		json_object_get(tree, last) && !json_equal(json_object_get(tree, last), value);
	json_object_set_new(tree, last, value);
	return replaces;
}

static bool same(const json_t *left, const json_t *right)
{
	return left == right || json_equal(left, right);
}

static bool merge_key(json_t *tree, const char *key, json_t *before, json_t *after)
{
	json_t *own = json_object_get(tree, key);

	if (same(before, after) || same(own, after))
		return false;
	if (json_is_object(own) && (!before || json_is_object(before)) &&
	    (!after || json_is_object(after))) {
		bool clashed = config_merge(own, before, after);

		if (!after && !json_object_size(own))
			json_object_del(tree, key);
		return clashed;
	}

	bool clashes = own && !same(own, before);
	if (after)
		json_object_set_new(tree, key, json_deep_copy(after));
	else
		json_object_del(tree, key);
	return clashes;
}

bool config_merge(json_t *tree, json_t *before, json_t *after)
{
	bool clashed = false;
	const char *key;
	json_t *value;

	json_object_foreach(after, key, value)
		clashed |= merge_key(tree, key, json_object_get(before, key), value);
	json_object_foreach(before, key, value)
		if (!json_object_get(after, key))
			clashed |= merge_key(tree, key, value, NULL);
	return clashed;
}
