/*
 * Parses image references by the grammar that Docker and Podman share. The text is untrusted: it
 * may come from an archive or a workspace's policy, and its parts end up in URLs.
 */
#include "image/reference.h"

#include <ctype.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define LOWER DIGITS "abcdefghijklmnopqrstuvwxyz"
#define ALNUM LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define HUB_SERVER "registry-1.docker.io"
#define MAX_ALGORITHM_BYTES 32
#define MAX_NAME_BYTES 255
#define MAX_TAG_BYTES 128
#define MAX_SHOWN_BYTES 400

static bool made_of(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

bool reference_is_digest(const char *text)
{
	const char *hex = text_after(text, "sha256:");

	return hex && strlen(hex) == 64 && made_of(hex, HEX);
}

int reference_check_digest(const char *text, struct err *err)
{
	autoarena struct arena arena = { 0 };
	size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789+._-");

	if (reference_is_digest(text))
		return 0;
	if (len && len <= MAX_ALGORITHM_BYTES && text[len] == ':' && !text_after(text, "sha256:"))
		return fail(err, 0,
			    "it uses a %.*s digest, and hutch verifies only sha256; build or push "
			    "the image with that",
			    (int)len, text);
	return fail(err, 0, "\"%.80s\" is not a sha256 digest", text_escape(&arena, text));
}

/* What follows a host name or a bracketed address; NULL where there is neither. */
static const char *skip_host(const char *text)
{
	if (*text == '[') {
		size_t len = strspn(text + 1, HEX "ABCDEF:");

		return len && text[1 + len] == ']' ? text + len + 2 : NULL;
	}
	for (;; text++) {
		size_t len = strspn(text, ALNUM "-");

		if (!len || text[0] == '-' || text[len - 1] == '-')
			return NULL;
		text += len;
		if (*text != '.')
			return text;
	}
}

static bool is_registry(const char *text)
{
	const char *rest = skip_host(text);
	uint64_t port;

	return rest &&
	       (!*rest || (*rest == ':' && text_to_u64(rest + 1, &port) && port && port <= 65535));
}

/* Runs of letters and digits, joined by one of "/", ".", "_" and "__", or by dashes. */
static bool is_repository(const char *text)
{
	for (;;) {
		size_t len = strspn(text, LOWER);

		if (!len)
			return false;
		text += len;
		if (!*text)
			return true;
		if (*text == '-')
			text += strspn(text, "-");
		else if (text_after(text, "__"))
			text += 2;
		else if (strchr("/._", *text))
			text++;
		else
			return false;
	}
}

static bool is_tag(const char *text)
{
	return made_of(text, ALNUM "_.-") && !strchr(".-", *text) && strlen(text) <= MAX_TAG_BYTES;
}

const char *reference_registry(struct arena *arena, const char *host)
{
	char *lower = arena_strdup(arena, host);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (text_equal(lower, "index.docker.io") || text_equal(lower, HUB_SERVER))
		return REFERENCE_HUB;
	return lower;
}

const char *reference_server(const struct reference *reference)
{
	return text_equal(reference->registry, REFERENCE_HUB) ? HUB_SERVER : reference->registry;
}

/* Ends the text at `separator`, which may be NULL, and gives what followed. */
static char *cut(char *separator)
{
	if (!separator)
		return NULL;
	*separator = '\0';
	return separator + 1;
}

static bool starts_with_registry(const char *name)
{
	size_t len = strcspn(name, "/");

	return name[len] && (strcspn(name, ".:") < len || text_after(name, "localhost/"));
}

static struct reference split(struct arena *arena, const char *text)
{
	struct reference parts = { .registry = REFERENCE_HUB };
	char *name = arena_strdup(arena, text);

	parts.digest = cut(strchr(name, '@'));
	if (starts_with_registry(name)) {
		const char *host = name;

		name = cut(strchr(name, '/'));
		parts.registry = reference_registry(arena, host);
	}
	parts.tag = cut(strchr(name, ':'));
	parts.repository = name;

	if (text_equal(parts.registry, REFERENCE_HUB) && !strchr(name, '/'))
		parts.repository = arena_printf(arena, "library/%s", name);
	if (!parts.tag && !parts.digest)
		parts.tag = "latest";
	return parts;
}

static const char *find_fault(const char *text, const struct reference *parts)
{
	const char *digits = text_after(text, "sha256:");

	if (strstr(text, "://"))
		return "leave out the scheme, as in registry.example.com/team/tool:1.2";
	/* Otherwise an ID that the store lacks would be sent to Docker Hub as a name. */
	if (digits ? made_of(digits, HEX) : made_of(text, HEX) && strlen(text) == 64)
		return "it is an image ID, which only the store knows; `hutch image ls` lists "
		       "those";
	if (!is_registry(parts->registry))
		return "its registry must be HOST or HOST:PORT";
	if (!is_repository(parts->repository))
		return "its name takes lower-case letters and digits, with . _ - or / between them";
	if (strlen(parts->registry) + 1 + strlen(parts->repository) > MAX_NAME_BYTES)
		return "its name is longer than 255 characters";
	if (parts->tag && !is_tag(parts->tag))
		return "its tag takes 1 to 128 letters, digits, _ . and -, and neither . nor - "
		       "first";
	if (parts->digest && !reference_is_digest(parts->digest))
		return "its digest must be sha256: and 64 lower-case hexadecimal digits";
	return NULL;
}

int reference_parse(struct arena *arena, const char *text, struct reference *reference,
		    struct err *err)
{
	struct reference parts = split(arena, text);
	const char *fault = find_fault(text, &parts);

	if (fault)
		return fail(err, 0, "'%.*s' is not an image reference: %s", MAX_SHOWN_BYTES,
			    text_escape(arena, text), fault);
	*reference = parts;
	return 0;
}

const char *reference_text(struct arena *arena, const struct reference *reference)
{
	return arena_printf(arena, "%s/%s%c%s", reference->registry, reference->repository,
			    reference->digest ? '@' : ':', reference->digest ?: reference->tag);
}
