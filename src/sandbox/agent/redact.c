/*
 * Recognises credentials in settings by their names, their shapes and their places. The settings
 * are the user's own, so this guards against oversight and not against disguise.
 */
#include "sandbox/agent/redact.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/text.h"

#define MARK "REDACTED"
#define SECRET_LEN_MIN 8 /* a shorter value is a dummy, and would be found everywhere */
#define RANDOM_LEN_MIN 16
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define ALNUM UPPER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define SEPARATORS " \t\r\n\"'`=:@?&,;|()[]{}<>\\"

static const char *const secret_endings[] = {
	"key",        "keys",      "token", "secret", "password",      "passwd",
	"passphrase", "_pass",     "_pwd",  "_pat",   "credential",    "credentials",
	"cookie",     "keyhelper", "_auth", "-auth",  "authorization",
};

static const char *const token_prefixes[] = {
	"sk-",   "sk_",  "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-",
	"xoxp-", "AKIA", "ASIA", "AIza", "eyJ",  "npm_", "hf_",         "pypi-",  "ya29.",
};

enum place {
	PLACE_PLAIN,
	PLACE_COMMAND,  /* where whatever looks random is taken for a token */
	PLACE_VARIABLE, /* the same, and a value with a token in it is dropped whole */
};

static const struct {
	const char *key;
	enum place place;
} places[] = {
	{ "env", PLACE_VARIABLE },
	{ "environment", PLACE_VARIABLE },
	{ "set", PLACE_VARIABLE },
	{ "set-env", PLACE_VARIABLE },
	{ "headers", PLACE_VARIABLE },
	{ "http_headers", PLACE_VARIABLE },
	{ "extra_headers", PLACE_VARIABLE },
	{ "query_params", PLACE_VARIABLE },
	{ "args", PLACE_COMMAND },
	{ "command", PLACE_COMMAND },
	{ "url", PLACE_COMMAND },
	{ "httpUrl", PLACE_COMMAND },
	{ "notify", PLACE_COMMAND },
	{ "allow", PLACE_COMMAND },
};

struct redaction {
	struct arena *arena;
	const struct egress_rules *rules;
	strings keys;
};

/* Where a value lies. */
struct spot {
	const char *path;
	enum place place;
	bool announced; /* its key, or the flag before it, says that it is secret */
};

const struct secret *redact_find_secret(const struct egress_rules *rules, struct bytes text)
{
	vec_each(secret, &rules->secrets)
		if (strlen(secret->value) >= SECRET_LEN_MIN &&
		    memmem(text.data, text.len, secret->value, strlen(secret->value)))
			return secret;
	return NULL;
}

static bool names_secret(const char *name)
{
	size_t len = strlen(name);

	/* The first is a key to press, and the second holds the name of a variable. */
	if (text_equal(name, "key") || text_equal(name, "env_key"))
		return false;
	array_each(ending, secret_endings)
		if (len >= strlen(*ending) &&
		    strcasecmp(name + len - strlen(*ending), *ending) == 0)
			return true;
	return false;
}

/* Whether it has a long run with digits or many capitals, as no word or model's name has. */
static bool looks_random(const char *word)
{
	for (const char *run = word; *run;) {
		size_t len = strspn(run, ALNUM), digits = 0, capitals = 0;

		for (size_t i = 0; i < len; i++) {
			digits += isdigit((unsigned char)run[i]) != 0;
			capitals += isupper((unsigned char)run[i]) != 0;
		}
		if (len >= RANDOM_LEN_MIN && (digits || (capitals > len / 4 && capitals < len)))
			return true;
		run += len ? len : 1;
	}
	return strlen(word) == 36 && strspn(word, DIGITS "abcdef-") == 36; /* a UUID */
}

static bool has_token_prefix(const char *word)
{
	array_each(prefix, token_prefixes)
		if (text_after(word, *prefix) && strlen(word) >= strlen(*prefix) + RANDOM_LEN_MIN &&
		    strpbrk(word, DIGITS UPPER))
			return true;
	return false;
}

/* What says where a secret is, or is too plain to be one. `gap` is the text before `word`. */
static bool is_harmless(const char *gap, const char *word)
{
	return word[0] == '$' || text_ends_with(gap, "{") || text_equal(word, "*") ||
	       text_equal(word, "true") || text_equal(word, "false") ||
	       strcasecmp(word, "Bearer") == 0 || strcasecmp(word, "Basic") == 0;
}

/* The words around one, and what separates it from them. */
struct phrase {
	const char *previous, *gap, *word, *rest;
	bool in_url; /* after "://", and before the path */
};

static bool is_announced(const struct phrase *phrase)
{
	const char *previous = phrase->previous;

	if (strcasecmp(previous, "Bearer") == 0 || text_equal(previous, "Basic"))
		return true;
	if (phrase->in_url && phrase->rest[0] == '@' && text_equal(phrase->gap, ":"))
		return true;
	return (names_secret(previous) || text_equal(previous, "key")) &&
	       (previous[0] == '-' || strpbrk(phrase->gap, "=:"));
}

static bool is_credential(const struct phrase *phrase, struct spot spot)
{
	const char *word = phrase->word;
	bool is_path = strchr("/~.", word[0]) && !text_after(word, "//");

	if (is_harmless(phrase->gap, word) ||
	    (text_equal(phrase->gap, ":") &&
	     (text_equal(phrase->previous, "env") || text_equal(phrase->previous, "file"))))
		return false;
	return spot.announced || has_token_prefix(word) || (!is_path && is_announced(phrase)) ||
	       (spot.place != PLACE_PLAIN && !is_path && looks_random(word));
}

/* Copies `text` with a mark in the place of each credential, and tells whether there was one. */
static bool redact_words(struct arena *arena, const char *text, struct spot spot, struct buf *out)
{
	struct phrase phrase = { .word = "", .rest = text };
	bool found = false;

	while (*phrase.rest) {
		const char *at = phrase.rest;
		size_t gap_len = strspn(at, SEPARATORS), len = strcspn(at + gap_len, SEPARATORS);

		phrase = (struct phrase){ phrase.word, arena_copy(arena, at, gap_len),
					  arena_copy(arena, at + gap_len, len), at + gap_len + len,
					  text_after(phrase.word, "//") != NULL };

		bool secret = len && is_credential(&phrase, spot);
		/* A URL must stay one, or the agent refuses the whole file. */
		const char *start = text_after(phrase.word, "//") ? "//" : "";
		/* So must an escape in TOML's source text. */
		size_t escaped = secret && text_ends_with(phrase.gap, "\\");

		buf_printf(out, "%s%.*s%s%s", phrase.gap, (int)escaped, phrase.word,
			   secret ? start : "", secret ? MARK : phrase.word);
		found |= secret;
	}
	return found;
}

/* Tells whether the value had better be dropped. */
static bool redact_string(struct redaction *redaction, json_t *value, struct spot spot)
{
	struct arena *arena = redaction->arena;
	char *text = arena_strdup(arena, json_string_value(value));
	bool whole = redact_find_secret(redaction->rules, (struct bytes){ text, strlen(text) }) ||
		     strstr(text, "PRIVATE KEY-----");
	autobuf struct buf redacted = { 0 };

	spot.announced |= whole;
	if (!redact_words(arena, text, spot, &redacted) && !whole)
		return false;
	json_string_set(value, buf_text(&redacted));
	strings_add(arena, &redaction->keys, spot.path);
	return spot.place == PLACE_VARIABLE;
}

static void redact_value(struct redaction *redaction, json_t *value, struct spot spot);

static bool is_secret_flag(struct arena *arena, const json_t *item)
{
	strings words =
		text_split(arena, json_is_string(item) ? json_string_value(item) : "", "\"'");

	return words.len == 1 && words.items[0][0] == '-' && !strchr(words.items[0], '=') &&
	       names_secret(words.items[0]);
}

static void redact_array(struct redaction *redaction, json_t *array, struct spot spot)
{
	bool announced = spot.announced;

	for (size_t i = 0; i < json_array_size(array);) {
		json_t *item = json_array_get(array, i);
		bool is_flag = is_secret_flag(redaction->arena, item);

		if (!json_is_string(item))
			redact_value(redaction, item, spot);
		if (json_is_string(item) && redact_string(redaction, item, spot))
			json_array_remove(array, i);
		else
			i++;
		spot.announced = announced || is_flag;
	}
}

static struct spot spot_of(struct arena *arena, struct spot outer, const char *key)
{
	struct spot spot = { arena_printf(arena, "%s%s%s", outer.path, *outer.path ? "." : "", key),
			     outer.place,
			     names_secret(key) && !text_ends_with(outer.path, "env_http_headers") };

	array_each(known, places)
		if (text_equal(key, known->key) && known->place > spot.place)
			spot.place = known->place;
	return spot;
}

static void redact_object(struct redaction *redaction, json_t *object, struct spot outer)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key, value) {
		struct spot spot = spot_of(redaction->arena, outer, key);

		if (spot.announced && !json_is_object(value))
			spot.place = PLACE_VARIABLE;
		if (!json_is_string(value))
			redact_value(redaction, value, spot);
		else if (redact_string(redaction, value, spot))
			json_object_del(object, key);
	}
}

static void redact_value(struct redaction *redaction, json_t *value, struct spot spot)
{
	if (json_is_array(value))
		redact_array(redaction, value, spot);
	else if (json_is_object(value))
		redact_object(redaction, value, spot);
}

strings redact_tree(struct arena *arena, const struct egress_rules *rules, json_t *tree)
{
	struct redaction redaction = { arena, rules, { 0 } };

	redact_value(&redaction, tree, (struct spot){ .path = "" });
	return redaction.keys;
}
