/* Host names, and the patterns that stand for them in rules. All text is untrusted. */
#include <ctype.h>

#include "base/text.h"
#include "egress/glob.h"
#include "egress/target.h"

#define LABEL_LEN_MAX 63
#define DIGITS "0123456789"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz" DIGITS "-_."

/* Resolvers take 127.1 and 0x7f000001 for addresses. */
static bool is_number(const char *label)
{
	const char *hex = text_after(label, "0x");

	return hex ? !hex[strspn(hex, DIGITS "abcdef")] : !label[strspn(label, DIGITS)];
}

static const char *lower_without_dot(struct arena *arena, const char *text, size_t len)
{
	char *name = arena_copy(arena, text, len && text[len - 1] == '.' ? len - 1 : len);

	for (char *at = name; *at; at++)
		if (*at >= 'A' && *at <= 'Z')
			*at += 'a' - 'A';
	return name;
}

static const char *find_label_fault(const char *name)
{
	if (strlen(name) > HOST_NAME_LEN_MAX)
		return "it is longer than 253 characters";
	for (const char *label = name;; label++) {
		size_t len = strcspn(label, ".");

		if (!len)
			return "a dot must stand between two labels";
		if (len > LABEL_LEN_MAX)
			return "a label is longer than 63 characters";
		if (!label[len] && is_number(label))
			return "a name cannot end in a number; write an address as four decimal "
			       "numbers up to 255, and a range as in 10.0.0.0/8";
		label += len;
		if (!*label)
			return NULL;
	}
}

const char *host_name_canonical(struct arena *arena, const char *text, size_t len)
{
	if (!len || len > HOST_NAME_LEN_MAX + 1 || memchr(text, '\0', len))
		return NULL;

	const char *name = lower_without_dot(arena, text, len);
	return name[strspn(name, NAME_BYTES)] || find_label_fault(name) ? NULL : name;
}

static const char *find_byte_fault(const char *name)
{
	unsigned char byte = (unsigned char)name[strspn(name, NAME_BYTES "*")];

	if (byte >= 0x80)
		return "it is not ASCII; write an international name in its xn-- form";
	if (byte == ',' || isspace(byte))
		return "it has a comma or a space; give each host on its own";
	if (byte == ':')
		return "it has a port, or is a malformed IPv6 address";
	if (byte)
		return "a name has only letters, digits, '-', '_' and '.'";
	if (name[0] == '.' && name[1])
		return "it starts with a dot; for all names below a domain write **.example.com";
	return NULL;
}

static const char *find_wildcard_fault(const char *name)
{
	const char *star = strrchr(name, '*');
	const char *domain = star ? strchr(star, '.') : NULL;

	if (star && (!domain || !strchr(domain + 1, '.')))
		return "it is too wide; a wildcard needs a domain after it, as in *.example.com";
	if (strstr(text_after(name, "**.") ? name + 2 : name, "**"))
		return "** can only be the whole first label, as in **.example.com";
	return NULL;
}

/* What follows a host in a URL, or goes before it, may be a token and is not quoted back. */
static int check_bare(const char *text, struct err *err)
{
	size_t len = strcspn(text, "/?#");

	if (!*text)
		return fail(err, 0, "the host is empty");
	if (strchr(text, '@'))
		return fail(err, 0, "a host has no user or password: drop all up to the '@'");
	if (strstr(text, "://"))
		return fail(err, 0, "expected a host, found a URL: drop the scheme");
	if (text[len] == '/' && len && strspn(text, DIGITS "abcdefABCDEF.:") == len &&
	    (memchr(text, ':', len) || strspn(text, DIGITS ".") == len))
		return fail(err, 0, "expected a range such as 10.0.0.0/8 or fd00::/8, found '%.*s'",
			    (int)(len + 1 + strspn(text + len + 1, DIGITS)), text);
	if (text[len])
		return fail(err, 0,
			    "a host has no path: drop all after '%.*s', or limit requests under "
			    "network_policies",
			    len < 100 ? (int)len : 100, text);
	return 0;
}

int host_pattern_parse(struct arena *arena, const char *text, struct host_pattern *pattern,
		       struct err *err)
{
	size_t len = strlen(text);
	bool bracketed = len > 2 && text[0] == '[' && text[len - 1] == ']' && strchr(text, ':');
	struct network network;

	if (network_parse(bracketed ? arena_copy(arena, text + 1, len - 2) : text, &network)) {
		*pattern = (struct host_pattern){ HOST_NETWORK, network_text(arena, &network),
						  network };
		return 0;
	}
	if (check_bare(text, err) < 0)
		return -1;

	const char *name = lower_without_dot(arena, text, len);
	const char *fault = bracketed ? "expected an IPv6 address" : find_byte_fault(name);
	if (fault || (fault = find_label_fault(name)) || (fault = find_wildcard_fault(name)))
		return fail(err, 0, "'%.100s' is no host: %s", text, fault);
	*pattern = (struct host_pattern){ .kind = strchr(name, '*') ? HOST_WILDCARD : HOST_NAME,
					  .text = name };
	return 0;
}

bool host_pattern_matches(const struct host_pattern *pattern, const char *name)
{
	if (pattern->kind == HOST_WILDCARD)
		return glob_matches(pattern->text, '.', name);
	return pattern->kind == HOST_ANY ||
	       (pattern->kind == HOST_NAME && text_equal(pattern->text, name));
}

int host_pattern_check_reachable(const struct host_pattern *pattern, struct err *err)
{
	static const char *const reasons[ADDRESS_PUBLIC + 1] = {
		[ADDRESS_UNROUTABLE] = "is no address that a connection can go to",
		[ADDRESS_LOOPBACK] = "is the sandbox's own loopback, which needs no rule; for a "
				     "port of the host use --host-port PORT",
		[ADDRESS_LINK_LOCAL] = "is link-local or a cloud's metadata service, which no rule "
				       "opens; remove it",
	};
	enum address_class class = ADDRESS_PUBLIC;

	if (pattern->kind == HOST_NETWORK)
		class = network_classify(&pattern->network);
	else if (text_equal(pattern->text, "localhost") ||
		 text_ends_with(pattern->text, ".localhost"))
		class = ADDRESS_LOOPBACK;
	return reasons[class] ? fail(err, 0, "%s %s", pattern->text, reasons[class]) : 0;
}

/* Between two with stars, all but their ends can be put side by side in one label. */
static bool labels_meet(const char *one, const char *other)
{
	const char *one_end = strrchr(one, '*'), *other_end = strrchr(other, '*');

	if (!one_end || !other_end)
		return one_end ? glob_matches(one, '.', other) : glob_matches(other, '.', one);

	size_t one_len = strcspn(one, "*"), other_len = strcspn(other, "*");

	return strncmp(one, other, one_len < other_len ? one_len : other_len) == 0 &&
	       (text_ends_with(one_end + 1, other_end + 1) ||
		text_ends_with(other_end + 1, one_end + 1));
}

static bool names_meet(const char *one, const char *other)
{
	autoarena struct arena arena = { 0 };
	strings ones = text_split(&arena, one, "."), others = text_split(&arena, other, ".");

	while (ones.len && others.len) {
		one = ones.items[--ones.len];
		other = others.items[--others.len];
		if (text_equal(one, "**") || text_equal(other, "**"))
			return true;
		if (!labels_meet(one, other))
			return false;
	}
	return ones.len == others.len;
}

bool host_patterns_meet(const struct host_pattern *one, const struct host_pattern *other)
{
	if (one->kind == HOST_NETWORK || other->kind == HOST_NETWORK)
		return host_pattern_covers(one, other) || host_pattern_covers(other, one);
	return one->kind == HOST_ANY || other->kind == HOST_ANY ||
	       names_meet(one->text, other->text);
}

bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner)
{
	if (outer->kind == HOST_NETWORK || inner->kind == HOST_NETWORK)
		return outer->kind == inner->kind &&
		       outer->network.prefix_bits <= inner->network.prefix_bits &&
		       network_contains(&outer->network, &inner->network.first);
	if (outer->kind == HOST_ANY || inner->kind == HOST_ANY)
		return outer->kind == HOST_ANY;
	/* Only a star matches a star. */
	return host_pattern_matches(outer, inner->text) &&
	       (text_after(outer->text, "**") || !text_after(inner->text, "**"));
}
