/*
 * Copies seeds into the private home, which is untrusted. A ledger beside the home has what each
 * was when it was last copied, which tells the host's changes from the sandbox's.
 */
#include "sandbox/agent/seed.h"

#include <sys/file.h>

#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"
#include "plan/agent_state.h"
#include "sandbox/agent/config.h"
#include "sandbox/agent/redact.h"

#define LEDGER "seeded"
#define LEDGER_FORMAT 1
#define LEDGER_BYTES_MAX ((size_t)256 << 20)

struct seeding {
	struct arena *arena;
	const struct home *home;
	struct plan *plan;
	const char *salt; /* the names of the secrets, as a new one calls for a new look */
	json_t *files;    /* by path: "stamp", and "hash" or "settings" unless it was left out */
	bool changed;
};

/* One seed on its way in. */
struct delivery {
	struct seeding *seeding;
	struct arena *arena; /* freed after each */
	const struct seed *seed;
	json_t *before, *after; /* its entries in the ledger; the first may be NULL */
};

static void notice(const struct delivery *delivery, const char *what, const char *detail)
{
	struct seeding *seeding = delivery->seeding;

	vec_push(seeding->arena, &seeding->plan->notices,
		 arena_printf(seeding->arena, "~/%s %s%s", delivery->seed->path, what, detail));
}

static int set_aside(const struct delivery *delivery)
{
	if (home_set_aside(delivery->seeding->home, delivery->seed->path) < 0)
		return -1;
	notice(delivery,
	       "was changed both inside and on the host, which wins; the sandbox's version now "
	       "ends in ",
	       "." HOME_ASIDE_SUFFIX);
	return 0;
}

static json_t *hash_of(struct arena *arena, struct bytes content)
{
	return json_string(sha256_hex(arena, content.data, content.len));
}

static bool is_untouched(const struct delivery *delivery, const json_t *entry)
{
	struct bytes inside;

	if (file_read_untrusted(delivery->arena, delivery->seeding->home->dir, delivery->seed->path,
				SEED_FILE_BYTES_MAX, &inside) < 0)
		return false;

	json_auto_t *hash = hash_of(delivery->arena, inside);
	return json_equal(hash, json_object_get(entry, "hash"));
}

static int withdraw_file(const struct delivery *delivery)
{
	return is_untouched(delivery, delivery->before)
		       ? home_remove(delivery->seeding->home, delivery->seed->path)
		       : 0;
}

static int deliver_file(const struct delivery *delivery, struct bytes content)
{
	const struct home *home = delivery->seeding->home;
	const struct seed *seed = delivery->seed;
	const struct secret *secret = redact_find_secret(&delivery->seeding->plan->egress, content);

	if (secret)
		notice(delivery, "is not brought in: it holds the value of $", secret->name);
	if (secret || !seed->source)
		return withdraw_file(delivery);
	json_object_set_new(delivery->after, "hash", hash_of(delivery->arena, content));
	if (home_has(home, seed->path) && !is_untouched(delivery, delivery->before) &&
	    !is_untouched(delivery, delivery->after)) {
		if (json_equal(json_object_get(delivery->before, "hash"),
			       json_object_get(delivery->after, "hash")))
			return 0;
		if (set_aside(delivery) < 0)
			return -1;
	}
	return home_write(home, seed->path, content, seed->mode);
}

/* What the sandbox is to have of the host's settings. */
static json_t *prepare_settings(const struct delivery *delivery, enum config_format format,
				struct bytes content)
{
	const struct egress_rules *rules = &delivery->seeding->plan->egress;
	const struct seed *seed = delivery->seed;
	json_auto_t *whole = config_parse(format, content);
	json_t *tree = seed->keys.len ? config_pick(whole, &seed->keys) : json_incref(whole);
	strings redacted = redact_tree(delivery->arena, rules, tree), replaced = { 0 };
	struct bytes printed =
		whole ? config_print(delivery->arena, format, tree) : (struct bytes){ 0 };

	if (!printed.data || redact_find_secret(rules, printed)) {
		notice(delivery, "is not brought in: ",
		       printed.data ? "it holds the value of a secret"
		       : whole      ? "it is over 1 MiB when written anew"
				    : "it is malformed, so credentials cannot be kept out of it");
		json_decref(tree);
		tree = json_object();
		redacted.len = 0;
	}
	vec_each(preset, &seed->presets)
		if (config_preset(format, tree, *preset))
			vec_push(delivery->arena, &replaced, *preset);
	/* Not again with every change of the host's, which some agents make at each start. */
	if (json_equal(tree, json_object_get(delivery->before, "settings")))
		return tree;
	if (redacted.len)
		notice(delivery,
		       "is brought in without what looks like credentials (see --secret): ",
		       text_join(delivery->arena, &redacted, ", "));
	if (replaced.len)
		notice(delivery, "differs inside: ", text_join(delivery->arena, &replaced, ", "));
	return tree;
}

static json_t *read_inside(const struct delivery *delivery, enum config_format format)
{
	struct bytes text;

	if (file_read_untrusted(delivery->arena, delivery->seeding->home->dir, delivery->seed->path,
				CONFIG_BYTES_MAX, &text) < 0)
		return NULL;
	return config_parse(format, text);
}

/* Agents write to their settings all the time, so the host's changes are made key by key. */
static int deliver_settings(const struct delivery *delivery, enum config_format format,
			    struct bytes content)
{
	const struct home *home = delivery->seeding->home;
	const char *path = delivery->seed->path;
	json_t *before = json_object_get(delivery->before, "settings");
	json_auto_t *after = prepare_settings(delivery, format, content);
	bool present = home_has(home, path);

	if (json_object_size(after) || json_is_array(after))
		json_object_set(delivery->after, "settings", after);
	else if (!before)
		return 0;
	if (present && json_equal(before, after))
		return 0;

	json_auto_t *inside = read_inside(delivery, format);
	bool merges = json_is_object(inside) && json_is_object(after);
	bool clashes = merges ? config_merge(inside, before, after)
			      : present && !json_equal(inside, before);
	json_t *result = merges ? inside : after;
	struct bytes text = config_print(delivery->arena, format, result);

	/* The sandbox's version then counts as malformed. */
	if (!text.data) {
		clashes = present;
		result = after;
		text = config_print(delivery->arena, format, result);
	}
	if (!text.data) {
		errno = EFBIG;
		return -1;
	}
	if (clashes && set_aside(delivery) < 0)
		return -1;
	if (json_is_object(result) && !json_object_size(result))
		return home_remove(home, path);
	return home_write(home, path, text, 0600);
}

static int deliver(const struct delivery *delivery)
{
	const struct seed *seed = delivery->seed;
	enum config_format format = seed->named ? config_format_of(seed->path) : CONFIG_NONE;
	struct bytes content = { arena_strdup(delivery->arena, ""), 0 };

	if (seed->source && file_read_untrusted(delivery->arena, AT_FDCWD, seed->source,
						SEED_FILE_BYTES_MAX, &content) < 0)
		return -1;
	return format ? deliver_settings(delivery, format, content)
		      : deliver_file(delivery, content);
}

static json_t *stamp_of(const struct delivery *delivery)
{
	const struct seed *seed = delivery->seed;

	return json_sprintf("%s %s %s %s", seed->stamp, delivery->seeding->salt,
			    text_join(delivery->arena, &seed->keys, ", "),
			    text_join(delivery->arena, &seed->presets, ", "));
}

static bool is_current(const struct delivery *delivery)
{
	bool left_out = json_object_size(delivery->before) == 1;

	return json_equal(json_object_get(delivery->before, "stamp"),
			  json_object_get(delivery->after, "stamp")) &&
	       (left_out || home_has(delivery->seeding->home, delivery->seed->path));
}

static void update(struct seeding *seeding, const struct seed *seed)
{
	autoarena struct arena arena = { 0 };
	const char *key = text_to_utf8(&arena, seed->path);
	json_auto_t *after = json_object();
	struct delivery delivery = { seeding, &arena, seed, json_object_get(seeding->files, key),
				     after };

	json_object_set_new(after, "stamp", stamp_of(&delivery));
	if (is_current(&delivery))
		return;
	if (deliver(&delivery) < 0) {
		notice(&delivery, "is not brought in: ", strerror(errno));
		return;
	}
	if (seed->source || seed->presets.len)
		json_object_set(seeding->files, key, after);
	else
		json_object_del(seeding->files, key);
	seeding->changed = true;
}

/* Takes back what the host no longer has. What other profiles brought in stays. */
static void withdraw_missing(struct seeding *seeding, const struct agent_state *state)
{
	json_auto_t *missing = json_copy(seeding->files);
	const char *path;
	json_t *entry;

	vec_each(seed, &state->seeds)
		json_object_del(missing, text_to_utf8(seeding->arena, seed->path));
	json_object_foreach(missing, path, entry) {
		struct seed gone = { .path = path,
				     .stamp = "gone",
				     .named = json_object_get(entry, "settings") != NULL };

		vec_each(root, &state->roots)
			if (path_below(*root, path))
				update(seeding, &gone);
	}
}

static json_t *read_ledger(const struct home *home, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct bytes text;
	json_auto_t *ledger = file_read(&arena, home->outer, LEDGER, LEDGER_BYTES_MAX, &text) == 0
				      ? json_loadb(text.data, text.len, 0, NULL)
				      : NULL;
	json_t *files = json_object_get(ledger, "files");

	if (json_integer_value(json_object_get(ledger, "format")) <= LEDGER_FORMAT)
		return json_is_object(files) ? json_incref(files) : json_object();
	err_set(err, 0, "a newer hutch has seeded this repository's home; upgrade hutch");
	return NULL;
}

static int write_ledger(const struct seeding *seeding, struct err *err)
{
	json_auto_t *ledger =
		json_pack("{s:i, s:O}", "format", LEDGER_FORMAT, "files", seeding->files);
	autofree char *text = json_dumps(ledger, JSON_COMPACT);

	if (!text || file_replace(seeding->home->outer, LEDGER, text, strlen(text), 0600) < 0)
		return fail(err, errno, "record what the private home was seeded with");
	return 0;
}

int seed_home(struct arena *arena, const struct home *home, struct plan *plan, struct err *err)
{
	autoclose int lock = lock_take(home->outer, LEDGER ".lock", LOCK_EX);
	strings secrets = { 0 };

	if (lock < 0)
		return fail(err, errno, "lock the private home");

	json_auto_t *files = read_ledger(home, err);
	if (!files)
		return -1;
	vec_each(secret, &plan->egress.secrets)
		vec_push(arena, &secrets, secret->name);

	const char *names = text_join(arena, &secrets, ", ");
	struct seeding seeding = {
		arena, home, plan, arena_copy(arena, sha256_hex(arena, names, strlen(names)), 8),
		files, false
	};
	withdraw_missing(&seeding, plan->agent_state);
	vec_each(seed, &plan->agent_state->seeds)
		update(&seeding, seed);
	return seeding.changed ? write_ledger(&seeding, err) : 0;
}
