/*
 * Normalises the target of a request, which is the sandbox's, so that a server cannot find another
 * path in it than the rules did. What has no single meaning is refused.
 */
#include "egress/resource.h"

#include <ctype.h>

#include "base/buf.h"
#include "base/text.h"

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
#define ESCAPE_LEN 3

enum decoding {
	DECODE_UNRESERVED,
	DECODE_BUT_SLASH,
	DECODE_GLOB, /* the same, quoting what it decodes */
	DECODE_ALL,
};

static bool stays_encoded(int byte, enum decoding decoding)
{
	if (decoding == DECODE_UNRESERVED)
		return !strchr(UNRESERVED, byte);
	return byte == '/' && decoding != DECODE_ALL;
}

static char *decode(struct arena *arena, const char *text, enum decoding decoding)
{
	autobuf struct buf out = { 0 };

	while (*text) {
		int byte = text_percent_byte(text);

		if (byte <= 0)
			buf_add_char(&out, *text);
		else if (!stays_encoded(byte, decoding))
			buf_printf(&out, decoding == DECODE_GLOB ? "\\%c" : "%c", byte);
		else if (decoding == DECODE_UNRESERVED)
			buf_add(&out, text, ESCAPE_LEN);
		else
			buf_add_text(&out, "%2F");
		text += byte <= 0 ? 1 : ESCAPE_LEN;
	}
	return arena_strdup(arena, buf_text(&out));
}

const char *resource_glob(struct arena *arena, const char *glob)
{
	return decode(arena, glob, DECODE_GLOB);
}

static char *replace_byte(char *text, char from, char to)
{
	for (char *at = text; (at = strchr(at, from));)
		*at++ = to;
	return text;
}

static const char *find_fault(const char *target)
{
	const char *query = target + strcspn(target, "?");

	if (target[0] != '/')
		return "the target is not a path";
	for (const char *at = target; *at; at++) {
		int byte = text_percent_byte(at);

		if ((unsigned char)*at <= ' ' || *at == 0x7f || byte == 0 ||
		    (at < query && byte > 0 && iscntrl(byte)))
			return "the target has a space or a control character";
		if (*at == '#')
			return "the target has a fragment";
		if (at < query && *at == '\\')
			return "the path has a backslash";
		if (at < query && *at == '%' && byte < 0)
			return "the path has a '%' that encodes nothing";
	}
	return NULL;
}

/* `path` starts with a slash, so the result is no longer. It keeps a final slash. */
static char *resolve_segments(struct arena *arena, const char *path)
{
	char *out = arena_alloc(arena, strlen(path) + 1);
	size_t out_len = 0;
	bool names_directory = false;

	while (*path) {
		size_t len = strcspn(++path, "/");

		names_directory = len <= 2 && strspn(path, ".") == len;
		if (!names_directory) {
			memcpy(out + out_len, path - 1, len + 1);
			out_len += len + 1;
		} else if (len == 2) {
			while (out_len && out[--out_len] != '/')
				continue;
		}
		path += len;
	}
	if (names_directory)
		out[out_len++] = '/';
	out[out_len] = '\0';
	return out;
}

/* In a resolved path these can only be disguised, as in "/..;/" and "/..%2F". */
static bool has_dot_segment(const char *decoded)
{
	for (const char *at = decoded; (at = strpbrk(at, "/\\"));) {
		size_t dots = strspn(++at, ".");

		if (dots >= 1 && dots <= 2 && (!at[dots] || strchr("/\\;", at[dots])))
			return true;
	}
	return false;
}

static const char *strip_parameters(struct arena *arena, const char *path)
{
	char *out = arena_alloc(arena, strlen(path) + 1), *end = out;

	while (*path) {
		if (*path == ';')
			path += strcspn(path, "/");
		else
			*end++ = *path++;
	}
	return resolve_segments(arena, out);
}

static struct reading read_path(struct arena *arena, const char *path)
{
	char *loose =
		resolve_segments(arena, replace_byte(decode(arena, path, DECODE_ALL), '\\', '/'));

	if (loose[1] && text_ends_with(loose, "/"))
		loose[strlen(loose) - 1] = '\0';
	return (struct reading){ .path = decode(arena, path, DECODE_BUT_SLASH),
				 .loose_path = loose };
}

static void read_query(struct arena *arena, const char *query, const char *separators,
		       query_pairs *pairs)
{
	strings fields = text_split(arena, query, separators);

	vec_each(field, &fields) {
		char *value = replace_byte(arena_strdup(arena, *field), '+', ' ');
		const char *key = strsep(&value, "=");

		vec_push(arena, pairs,
			 (struct query_pair){ decode(arena, key, DECODE_ALL),
					      value ? decode(arena, value, DECODE_ALL) : "" });
	}
}

query_pairs resource_all_pairs(struct arena *arena, const char *target)
{
	const char *mark = strchr(target, '?');
	query_pairs pairs = { 0 };

	if (mark)
		read_query(arena, mark + 1, "&", &pairs);
	if (mark && strchr(mark, ';'))
		read_query(arena, mark + 1, "&;", &pairs);
	return pairs;
}

static void add_readings(struct arena *arena, const char *path, const char *query,
			 struct resource *resource)
{
	static const char *const separators[] = { "&", "&;" };
	struct reading reading = read_path(arena, path);

	for (size_t i = 0; i < (strchr(query, ';') ? 2 : 1); i++) {
		reading.query = (query_pairs){ 0 };
		read_query(arena, query, separators[i], &reading.query);
		resource->readings[resource->reading_count++] = reading;
	}
}

const char *resource_parse(struct arena *arena, const char *target, struct resource *resource)
{
	const char *fault = find_fault(target);
	if (fault)
		return fault;

	size_t len = strcspn(target, "?");
	const char *query = target[len] ? target + len + 1 : "";
	const char *path = resolve_segments(
		arena, decode(arena, arena_copy(arena, target, len), DECODE_UNRESERVED));
	if (has_dot_segment(decode(arena, path, DECODE_ALL)))
		return "the path hides a dot segment behind ';' or an encoded slash";

	*resource = (struct resource){
		.target = arena_printf(arena, "%s%s", path, target + len),
		.has_encoded_slash = strcasestr(path, "%2f") || strcasestr(path, "%5c"),
	};
	add_readings(arena, path, query, resource);
	if (strchr(path, ';'))
		add_readings(arena, strip_parameters(arena, path), query, resource);
	return NULL;
}
