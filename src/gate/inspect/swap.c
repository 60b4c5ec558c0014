/* The only place where a secret's value is written anywhere. The fields are the sandbox's. */
#include "gate/inspect/swap.h"

#include <openssl/evp.h>
#include <strings.h>

#include "base/text.h"

#define BASIC "Basic "

static const struct secret *secret_at(const struct swap *swap, const char *text)
{
	vec_each(secret, &swap->rules->secrets)
		if (*secret->placeholder && text_after(text, secret->placeholder))
			return secret;
	return NULL;
}

static const char *find_obstacle(const struct swap *swap, const struct secret *secret)
{
	if (!flow_takes_secret(swap->rules, swap->flow, secret))
		return "it is not meant for this host and port";
	if (swap->obstacle)
		return swap->obstacle;
	if (!field_is_valid(&(struct field){ "Authorization", secret->value }))
		return "its value holds a line end or another control character";
	if (swap->count == SWAPS_MAX)
		return "the request has too many placeholders";
	return NULL;
}

static void put(struct swap *swap, const struct secret *secret, struct buf *out)
{
	const char *obstacle = find_obstacle(swap, secret);

	buf_add_text(out, obstacle ? secret->placeholder : secret->value);
	if (!obstacle) {
		swap->count++;
		if (strings_add(swap->arena, &swap->names, secret->name))
			mask_add(swap->mask, secret->value);
	} else if (!swap->note) {
		swap->note = arena_printf(swap->arena, "the secret %s was not put in: %s",
					  secret->name, obstacle);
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

/* False unless it is the base64 of a text. Padding may be missing. */
static bool decode(const char *token, struct buf *text)
{
	autobuf struct buf padded = { 0 };
	size_t digits = strcspn(token, "=");

	if (!digits || token[digits + strspn(token + digits, "=")])
		return false;
	buf_add(&padded, token, digits);
	while (padded.len % 4)
		buf_add_char(&padded, '=');
	if (EVP_DecodeBlock((unsigned char *)buf_reserve(text, padded.len),
			    (unsigned char *)padded.data,
			    (int)padded.len) != (int)(padded.len / 4 * 3))
		return false;
	buf_commit(text, digits * 3 / 4);
	return strlen(text->data) == text->len;
}

static bool replace_in_basic(struct swap *swap, const char *value, struct buf *out)
{
	autobuf struct buf given = { 0 };
	autosecret struct buf real = { 0 };

	if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
		return false;

	const char *token = value + strlen(BASIC) + strspn(value + strlen(BASIC), " ");

	if (secret_at(swap, token) || !decode(token, &given) || !replace(swap, given.data, &real))
		return false;
	buf_add(out, value, (size_t)(token - value));

	char *encoded = buf_reserve(out, real.len / 3 * 4 + 4);

	buf_commit(out,
		   (size_t)EVP_EncodeBlock((unsigned char *)encoded,
					   (const unsigned char *)buf_text(&real), (int)real.len));
	mask_add(swap->mask, encoded);
	return true;
}

void swap_value(struct swap *swap, const struct field *field, struct buf *out)
{
	if (!swap->rules->secrets.len || !header_takes_secrets(swap->rules, field->name))
		buf_add_text(out, field->value);
	else if (!replace_in_basic(swap, field->value, out))
		replace(swap, field->value, out);
}
