/* Keeps saved rules as a small policy file in the state directory, where no sandbox can write. */
#include "cli/saved.h"

#include <sys/file.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "policy/load.h"
#include "sandbox/live_rules.h"
#include "sandbox/state.h"

#define HEADER "# Kept by `hutch allow --save` and `hutch revoke --save`.\nversion: 1\n"

int saved_load(struct arena *arena, const char *dir, entries *list, struct err *err)
{
	const char *path = path_join(arena, dir, SAVED_FILE_NAME);
	struct bytes bytes;

	/* Of a state directory that cannot be used, the launch has more to say. */
	if (load_untrusted_bytes(arena, path, &bytes, err) < 0)
		return load_found_nothing(err) || access(dir, F_OK) < 0 ? 0 : -1;
	if (load_entries(arena, path, bytes, LAYER_SAVED, list, err) == 0)
		return 0;

	const struct err cause = *err;
	return fail(err, 0, "%s; mend or remove that file, which holds the rules of --save",
		    cause.text);
}

bool saved_add_entry(struct arena *arena, const struct entry *entry, struct egress_rules *rules)
{
	bool is_port = entry_is(entry, "host-port"), is_denial = entry_is(entry, "deny");
	const char *origin = entry->value.origin;
	struct rule_change rule;
	struct err unused;

	if (!(is_port || is_denial || entry_is(entry, "allow")) ||
	    rule_change_parse(arena, entry->value.text, is_port, &rule, &unused) < 0)
		return false;
	if (is_port)
		vec_push(arena, &rules->host_ports, rule.ports);
	else if (is_denial)
		vec_push(arena, &rules->denials, (struct denial){ rule.target, origin });
	else
		vec_push(arena, &rules->endpoints,
			 (struct endpoint){ .target = rule.target, .origin = origin });
	return true;
}

int saved_open(const struct context *context, const char *dir, struct saved *saved, struct err *err)
{
	struct arena *arena = context->arena;
	autoclose int state = state_open(&context->host, err);
	entries list = { 0 };

	*saved = (struct saved){ .path = path_join(arena, dir, SAVED_FILE_NAME), .dir = -1 };
	if (state < 0)
		return -1;

	autoclose int made = dir_make(AT_FDCWD, dir);
	saved->dir = made < 0 ? -1 : file_open(made, ".", O_RDONLY | O_DIRECTORY);
	if (saved->dir < 0 || flock(saved->dir, LOCK_EX) < 0)
		return fail(err, errno, "lock %s", dir);
	if (saved_load(arena, dir, &list, err) < 0)
		return -1;
	vec_each(entry, &list)
		if (!saved_add_entry(arena, entry, &saved->rules) && !entry_is(entry, "version"))
			return fail(err, 0,
				    "%s: saving would lose %s; move it to a policy of yours",
				    entry->value.origin, entry->option->name);
	return 0;
}

static void add_list(struct buf *out, const char *key, const strings *values)
{
	if (values->len)
		buf_printf(out, "%s:\n", key);
	/* What has parsed as a target holds no quote and no backslash. */
	vec_each(value, values)
		buf_printf(out, "  - \"%s\"\n", *value);
}

const char *saved_text(struct arena *arena, const struct egress_rules *rules)
{
	strings allow = { 0 }, deny = { 0 }, ports = { 0 };
	autobuf struct buf out = { 0 };

	vec_each(endpoint, &rules->endpoints)
		strings_add(arena, &allow, target_text(arena, &endpoint->target));
	vec_each(denial, &rules->denials)
		strings_add(arena, &deny, target_text(arena, &denial->target));
	vec_each(pair, &rules->host_ports)
		strings_add(arena, &ports,
			    rule_change_value(arena, &(struct rule_change){ .ports = *pair }));
	buf_add_text(&out, HEADER);
	add_list(&out, "allow", &allow);
	add_list(&out, "deny", &deny);
	add_list(&out, "host-port", &ports);
	return arena_strdup(arena, out.data);
}

int saved_replace(const struct saved *saved, const char *text, struct err *err)
{
	if (file_replace(saved->dir, SAVED_FILE_NAME, text, strlen(text), 0600) < 0)
		return fail(err, errno, "write %s", saved->path);
	return 0;
}

void saved_close(struct saved *saved)
{
	close_fd(&saved->dir);
}
