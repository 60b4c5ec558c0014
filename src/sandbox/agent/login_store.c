/*
 * Copies a login between the store and a home. Its content is a sandbox's work on both sides. A
 * note beside the home has the hash of what they last agreed on, which tells who has changed it.
 */
#include "sandbox/agent/login_store.h"

#include <time.h>

#include "base/buf.h"
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"
#include "sandbox/agent/config.h"

#define FORMAT "hutch login 1\n"
#define LOGOUT_PATIENCE_NS 100000000

/* One step for one login. Empty content is being logged out. */
struct step {
	struct arena *arena;
	const struct login_sides *sides;
	const struct kept_login *login;
	struct bytes stored, inside;
	bool inside_known;  /* false for what is half written, or no plain file */
	json_t *tree;       /* all of the file in the home, if that is JSON */
	const char *agreed; /* NULL when the login has not been lent */
};

static void step_free(struct step *step)
{
	json_decref(step->tree);
}

/* The text of a stored file after its format line; empty for a missing file. */
static int read_own(struct arena *arena, int dir, const char *name, struct bytes *out,
		    struct err *err)
{
	struct bytes text = { 0 };

	if (file_read(arena, dir, name, LOGIN_BYTES_MAX + strlen(FORMAT), &text) < 0 &&
	    errno != ENOENT)
		return fail(err, errno, "read %s", name);
	if (text.len && !text_after(text.data, FORMAT))
		return fail(err, 0, "%s has a format that a newer hutch wrote; upgrade hutch",
			    name);
	*out = text.len ? (struct bytes){ text.data + strlen(FORMAT), text.len - strlen(FORMAT) }
			: (struct bytes){ arena_strdup(arena, ""), 0 };
	return 0;
}

static int write_own(int dir, const char *name, const char *data, size_t len)
{
	autobuf struct buf text = { 0 };

	if (!len)
		return unlinkat(dir, name, 0) < 0 && errno != ENOENT ? -1 : 0;
	buf_add_text(&text, FORMAT);
	buf_add(&text, data, len);
	return file_replace(dir, name, text.data, text.len, 0600);
}

static bool is_missing(const struct step *step)
{
	const struct home *home = &step->sides->home;

	return !home_has(home, step->login->path) && errno == ENOENT &&
	       home_has(home, step->login->dir);
}

static json_t *pick_shared(json_t *tree, const struct kept_login *login)
{
	json_t *shared = config_pick(tree, &login->keys);

	vec_each(key, &login->keys) {
		const char *type =
			json_string_value(json_object_get(json_object_get(shared, *key), "type"));

		if (login->types.len && !(type && strings_contain(&login->types, type)))
			json_object_del(shared, *key);
	}
	return shared;
}

/* No data if it would be too long to be read again. */
static struct bytes print_login(struct arena *arena, json_t *tree)
{
	struct bytes text = config_print(arena, CONFIG_JSON, tree);

	return text.len <= LOGIN_BYTES_MAX ? text : (struct bytes){ 0 };
}

static void read_inside(struct step *step)
{
	const struct kept_login *login = step->login;
	struct bytes text;

	step->inside = (struct bytes){ arena_strdup(step->arena, ""), 0 };
	if (file_read_untrusted(step->arena, step->sides->home.dir, login->path, LOGIN_BYTES_MAX,
				&text) < 0) {
		step->inside_known = is_missing(step);
		return;
	}
	step->tree = json_loadb(text.data, text.len, 0, NULL);
	if (!text.len || (config_format_of(login->path) == CONFIG_JSON && !step->tree))
		return;

	json_auto_t *shared = pick_shared(step->tree, login);
	if (login->keys.len)
		text = json_object_size(shared) ? print_login(step->arena, shared) : step->inside;
	step->inside_known = text.data != NULL;
	if (text.data)
		step->inside = text;
}

static int step_begin(struct step *step, struct err *err)
{
	const struct login_sides *sides = step->sides;
	struct bytes note;

	if (read_own(step->arena, sides->store, step->login->id, &step->stored, err) < 0 ||
	    read_own(step->arena, sides->home.outer, step->login->id, &note, err) < 0)
		return fail_context(err, "the login ~/%s", step->login->path);
	step->agreed = note.len ? note.data : NULL;
	read_inside(step);
	return 0;
}

static bool is_agreed(const struct step *step, struct bytes content)
{
	return step->agreed &&
	       text_equal(step->agreed, sha256_hex(step->arena, content.data, content.len));
}

static size_t count_blanks(struct bytes content)
{
	size_t count = 0;

	for (const char *at = content.data; (at = strstr(at, "\"\"")); at += 2)
		count++;
	return count;
}

/*
 * When both sides have changed, the store's change came first and wins. But of two agents that
 * refresh at once, the one that is refused blanks its tokens, and may be the first to write.
 */
static bool store_wins(const struct step *step)
{
	if (is_agreed(step, step->stored))
		return false;
	return !step->agreed || !step->inside_known || !step->inside.len ||
	       is_agreed(step, step->inside) ||
	       count_blanks(step->stored) <= count_blanks(step->inside);
}

static int agree(const struct step *step, struct bytes content)
{
	const char *hash = sha256_hex(step->arena, content.data, content.len);

	return write_own(step->sides->home.outer, step->login->id, hash, strlen(hash));
}

/* The keys that are not shared stay as the home has them, unless they make the file too long. */
static int write_inside(const struct step *step, struct bytes content)
{
	const struct kept_login *login = step->login;

	if (login->keys.len) {
		json_auto_t *tree =
			json_is_object(step->tree) ? json_copy(step->tree) : json_object();
		json_auto_t *shared = json_loadb(content.data, content.len, 0, NULL);

		vec_each(key, &login->keys)
			json_object_del(tree, *key);
		json_object_update(tree, shared);

		struct bytes whole = print_login(step->arena, tree);
		if (json_object_size(tree) && whole.data)
			content = whole;
	}
	return content.len ? home_write(&step->sides->home, login->path, content, 0600)
			   : home_remove(&step->sides->home, login->path);
}

static int pull(const struct step *step, struct err *err)
{
	if (write_inside(step, step->stored) < 0 || agree(step, step->stored) < 0)
		return fail(err, errno, "put the login ~/%s in the private home",
			    step->login->path);
	return 0;
}

static int push(const struct step *step, struct err *err)
{
	if (write_own(step->sides->store, step->login->id, step->inside.data, step->inside.len) <
		    0 ||
	    agree(step, step->inside) < 0)
		return fail(err, errno, "store the login ~/%s", step->login->path);
	return 0;
}

int login_lend(const struct login_sides *sides, const struct kept_login *login, struct err *err)
{
	autoarena struct arena arena = { 0 };
	__attribute__((cleanup(step_free))) struct step step = { &arena, sides, .login = login };

	if (step_begin(&step, err) < 0)
		return -1;
	/* Without the file, this may be a home that the user has deleted to start afresh. */
	if (store_wins(&step) || !step.inside_known || !step.inside.len)
		return pull(&step, err);
	return is_agreed(&step, step.inside) ? 0 : push(&step, err);
}

int login_sync(const struct login_sides *sides, const struct kept_login *login, struct err *err)
{
	autoarena struct arena arena = { 0 };
	__attribute__((cleanup(step_free))) struct step step = { &arena, sides, .login = login };

	if (step_begin(&step, err) < 0)
		return -1;
	if (store_wins(&step))
		return pull(&step, err);
	if (!step.inside_known || is_agreed(&step, step.inside))
		return 0;
	/* A file that is about to be written again, or whose home is going, is no logout. */
	if (!step.inside.len && !step.tree) {
		nanosleep(&(struct timespec){ .tv_nsec = LOGOUT_PATIENCE_NS }, NULL);
		read_inside(&step);
	}
	return step.inside_known ? push(&step, err) : 0;
}

int login_take_back(const struct login_sides *sides, const struct kept_login *login,
		    struct err *err)
{
	autoarena struct arena arena = { 0 };
	__attribute__((cleanup(step_free))) struct step step = { &arena, sides, .login = login };

	read_inside(&step);
	if (write_inside(&step, (struct bytes){ arena_strdup(&arena, ""), 0 }) < 0 ||
	    write_own(sides->home.outer, login->id, NULL, 0) < 0)
		return fail(err, errno, "take the login ~/%s out of the private home", login->path);
	return 0;
}
