/* The only place where a secret's value is written anywhere. The fields are the sandbox's. */
#include "gate/inspect/swap.h"

#include <strings.h>

#include "base/base64.h"
#include "base/text.h"

#define BASIC "Basic "

static const struct secret *secret_at(const struct swap *swap, const char *text)
{
	vec_each(secret, &swap->rules->secrets)
		if (*secret->placeholder && text_after(text, secret->placeholder))
			return secret;
	return NULL;
}

static bool fits_a_field(const struct secret *secret)
{
	return field_is_valid(&(struct field){ "Authorization", secret->value });
}

void swap_prepare_mask(const struct egress_rules *rules, const struct flow *flow, struct mask *mask)
{
	vec_each(secret, &rules->secrets)
		if (flow_takes_secret(rules, flow, secret) && fits_a_field(secret))
			mask_add(mask, secret->value);
}

static const char *find_obstacle(const struct swap *swap, const struct secret *secret)
{
	if (!flow_takes_secret(swap->rules, swap->flow, secret))
		return "it is not meant for this host and port";
	if (swap->obstacle)
		return swap->obstacle;
	if (secret->only_fetches && !swap->only_fetches)
		return "a profile's registry token only fetches; to publish, pass it with --secret";
	if (!fits_a_field(secret))
		return "its value holds a line end or another control character";
	if (swap->count == SWAPS_MAX)
		return "the request has too many placeholders";
	return NULL;
}

static void note(struct swap *swap, const struct secret *secret, const char *obstacle)
{
	if (!swap->note)
		swap->note = arena_printf(swap->arena, "the secret %s was not put in: %s",
					  secret->name, obstacle);
}

static void put(struct swap *swap, const struct secret *secret, struct buf *out)
{
	const char *obstacle = find_obstacle(swap, secret);

	buf_add_text(out, obstacle ? secret->placeholder : secret->value);
	if (!obstacle) {
		swap->count++;
		if (strings_add(swap->arena, &swap->names, secret->name))
			mask_add(swap->mask, secret->value);
	} else {
		note(swap, secret, obstacle);
	}
}

/* One pass, so that a value is never searched in turn. Tells whether anything was put in. */
static bool replace(struct swap *swap, const char *text, struct buf *out)
{
	size_t before = swap->count;

	while (*text) {
		const struct secret *secret = secret_at(swap, text);

		if (secret)
			put(swap, secret, out);
		else
			buf_add_char(out, *text);
		text += secret ? strlen(secret->placeholder) : 1;
	}
	return swap->count > before;
}

static bool replace_in_basic(struct swap *swap, const char *value, struct buf *out)
{
	autosecret struct buf real = { 0 };
	struct bytes given;

	if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
		return false;

	const char *token = value + strlen(BASIC) + strspn(value + strlen(BASIC), " ");

	if (secret_at(swap, token) || !base64_decode(swap->arena, token, &given) ||
	    strlen(given.data) != given.len || !replace(swap, given.data, &real))
		return false;

	char *encoded = base64_encode(swap->arena, real.data, real.len);

	buf_add(out, value, (size_t)(token - value));
	buf_add_text(out, encoded);
	mask_add(swap->mask, encoded);
	explicit_bzero(encoded, strlen(encoded));
	return true;
}

static const struct secret *secret_in(const struct swap *swap, const char *text)
{
	vec_each(secret, &swap->rules->secrets)
		if (strstr(text, secret->placeholder))
			return secret;
	return NULL;
}

void swap_note_target(struct swap *swap, const char *target)
{
	const struct secret *secret = secret_in(swap, target);

	if (secret)
		note(swap, secret, "secrets go only into headers, and never into a URL");
}

void swap_value(struct swap *swap, const struct field *field, struct buf *out)
{
	if (swap->rules->secrets.len && header_takes_secrets(swap->rules, field->name)) {
		if (!replace_in_basic(swap, field->value, out))
			replace(swap, field->value, out);
		return;
	}

	const struct secret *secret = secret_in(swap, field->value);
	if (secret)
		note(swap, secret,
		     find_obstacle(swap, secret)
			     ?: arena_printf(swap->arena,
					     "this header takes one only with --secret-header %s",
					     field->name));
	buf_add_text(out, field->value);
}
