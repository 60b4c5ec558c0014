/* The hook and the shell prefix in JSON settings, which are the user's own. */
#include "base/text.h"
#include "hook/edit.h"
#include "hook/jsonc.h"

/* What an earlier release wrote in the place of an agent's suffix. */
#define FORMER_SUFFIX " || exit 2"

bool hook_is_ours(const struct hook_edit *edit, const char *command)
{
	const char *words = arena_printf(edit->arena, " hook %s", edit->agent->name);
	const char *found = command ? strstr(command, words) : NULL;

	if (!found)
		return false;

	const char *program = arena_copy(edit->arena, command, (size_t)(found - command));
	const char *rest = found + strlen(words);
	if (text_after(rest, " --block-only"))
		rest = text_after(rest, " --block-only");
	if (*rest && !(edit->agent->suffix &&
		       (text_equal(rest, edit->agent->suffix) || text_equal(rest, FORMER_SUFFIX))))
		return false;
	if (*program == '\'')
		return text_ends_with(program, "/hutch'");
	return text_equal(program, "hutch") ||
	       (!strchr(program, ' ') && text_ends_with(program, "/hutch"));
}

static const struct jsonc *our_command(const struct hook_edit *edit, const struct jsonc *handler)
{
	const struct jsonc *command = jsonc_get(handler, "command");

	return command && hook_is_ours(edit, command->string) ? command : NULL;
}

/* An entry is a handler, or a group of them. */
static const struct jsonc *find_command(const struct hook_edit *edit, const struct jsonc *root)
{
	const struct jsonc *list = jsonc_get(jsonc_get(root, "hooks"), edit->agent->event);

	for (size_t i = 0; list && i < list->children.len; i++) {
		const struct jsonc *entry = list->children.items[i];
		const struct jsonc *handlers = jsonc_get(entry, "hooks");
		const struct jsonc *found = our_command(edit, entry);

		for (size_t j = 0; !found && handlers && j < handlers->children.len; j++)
			found = our_command(edit, handlers->children.items[j]);
		if (found)
			return found;
	}
	return NULL;
}

static const struct jsonc *parse(const struct hook_edit *edit, const char *text, struct err *err)
{
	const struct jsonc *root;

	if (jsonc_parse(edit->arena, text[strspn(text, " \t\r\n")] ? text : "{}\n", &root, err) <
	    0) {
		err_set(err, 0, "%s:%s", edit->path, arena_strdup(edit->arena, err->text));
		return NULL;
	}
	if (jsonc_kind(root) != '{') {
		err_set(err, 0, "%s: expected a JSON object", edit->path);
		return NULL;
	}
	return root;
}

static const char *misfit(const struct hook_edit *edit, const char *key, const char *type,
			  struct err *err)
{
	err_set(err, 0, "%s: \"%s\" is not %s", edit->path, key, type);
	return NULL;
}

static const char *add_member(const struct hook_edit *edit, const struct jsonc *root,
			      const char *section, const char *key, json_t *value, struct err *err)
{
	const struct jsonc *object = jsonc_get(root, section);
	json_auto_t *whole = json_pack("{s:O}", key, value);

	if (!object)
		return jsonc_append(edit->arena, root, section, whole);
	if (jsonc_kind(object) != '{')
		return misfit(edit, section, "an object", err);
	return jsonc_append(edit->arena, object, key, value);
}

static json_t *handler_of(json_t *entry)
{
	return json_array_get(json_object_get(entry, "hooks"), 0) ?: entry;
}

static const char *add_hook(const struct hook_edit *edit, const struct jsonc *root, struct err *err)
{
	const struct jsonc *list = jsonc_get(jsonc_get(root, "hooks"), edit->agent->event);
	json_auto_t *entry = json_loads(edit->agent->entry, 0, NULL);
	json_auto_t *entries = json_pack("[O]", entry);

	json_object_set_new(handler_of(entry), "command", json_string(edit->command));
	if (!list)
		return add_member(edit, root, "hooks", edit->agent->event, entries, err);
	if (jsonc_kind(list) != '[')
		return misfit(edit, edit->agent->event, "an array", err);
	return jsonc_append(edit->arena, list, NULL, entry);
}

/* An earlier release wrote fewer members. One that the user has changed stays. */
static const char *complete_hook(const struct hook_edit *edit, const struct jsonc *handler)
{
	json_auto_t *entry = json_loads(edit->agent->entry, 0, NULL);
	const char *key;
	json_t *value;

	json_object_foreach(handler_of(entry), key, value)
		if (!jsonc_get(handler, key))
			return jsonc_append(edit->arena, handler, key, value);
	return handler->text;
}

/* Each step gives the text with one change made, the same text if none is due, or NULL. */
static const char *step_version(const struct hook_edit *edit, const struct jsonc *root,
				struct err *err)
{
	const struct jsonc *version = jsonc_get(root, "version");
	json_auto_t *one = json_integer(1);

	if (!edit->agent->needs_version)
		return root->text;
	if (!edit->command)
		return version && root->children.len == 1 ? jsonc_remove(edit->arena, version)
							  : root->text;
	if (version && (jsonc_kind(version) != '1' || version->end != version->start + 1))
		return misfit(edit, "version", "1, the only one that hutch knows", err);
	return version ? root->text : jsonc_append(edit->arena, root, "version", one);
}

static const char *step_hook(const struct hook_edit *edit, const struct jsonc *root,
			     struct err *err)
{
	const struct jsonc *command = find_command(edit, root);

	if (!command)
		return edit->command ? add_hook(edit, root, err) : root->text;
	if (edit->command)
		return text_equal(command->string, edit->command)
			       ? complete_hook(edit, command->parent)
			       : jsonc_replace(edit->arena, command, edit->command);

	const struct jsonc *handler = command->parent, *list = handler->parent;
	bool ends_group = list->key && text_equal(list->key, "hooks") && list->children.len == 1;
	return jsonc_remove(edit->arena, ends_group ? list->parent : handler);
}

static const char *step_prefix(const struct hook_edit *edit, const struct jsonc *root,
			       struct err *err)
{
	const struct jsonc *old = jsonc_get(jsonc_get(root, "env"), HOOK_PREFIX_VARIABLE);
	bool is_ours = old && old->string && text_ends_with(old->string, "/" HOOK_PREFIX_FILE);

	if (!edit->prefix)
		return is_ours ? jsonc_remove(edit->arena, old) : root->text;
	if (is_ours)
		return text_equal(old->string, edit->prefix)
			       ? root->text
			       : jsonc_replace(edit->arena, old, edit->prefix);
	if (old)
		return misfit(edit, HOOK_PREFIX_VARIABLE,
			      "hutch's; remove it, or install with --block-only", err);

	json_auto_t *value = json_string(edit->prefix);
	return add_member(edit, root, "env", HOOK_PREFIX_VARIABLE, value, err);
}

const char *hook_edit_json(const struct hook_edit *edit, const char *text, struct err *err)
{
	const struct jsonc *root = parse(edit, text, err);

	if (root && !edit->command && !find_command(edit, root) &&
	    step_prefix(edit, root, err) == root->text)
		return text;
	/* Parsing after each change also proves that we leave a valid file. */
	while (root) {
		const char *next = step_version(edit, root, err);

		if (next == root->text)
			next = step_hook(edit, root, err);
		if (next == root->text)
			next = step_prefix(edit, root, err);
		if (next && next == root->text)
			return next[strspn(next, "{} \t\r\n")] ? next : "";
		root = next ? parse(edit, next, err) : NULL;
	}
	return NULL;
}
