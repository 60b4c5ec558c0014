/* Reads and writes the structure of TOML. The text is untrusted. Comments are dropped. */
#include "policy/toml.h"

#include "base/text.h"

#define BARE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct reader {
	struct arena *arena;
	const char *at; /* in terminated text */
};

/* A table, and how many lie around it. */
struct level {
	json_t *table;
	unsigned depth;
};

static void skip_space(struct reader *reader)
{
	reader->at += strspn(reader->at, " \t");
	if (*reader->at == '#')
		reader->at += strcspn(reader->at, "\r\n");
}

static void skip_lines(struct reader *reader)
{
	for (skip_space(reader); *reader->at == '\r' || *reader->at == '\n'; skip_space(reader))
		reader->at++;
}

static bool take(struct reader *reader, const char *token)
{
	skip_space(reader);

	const char *rest = text_after(reader->at, token);
	if (rest)
		reader->at = rest;
	return rest != NULL;
}

/* With its quotes; 0 when it does not end. */
static size_t string_len(const char *text)
{
	char quote = text[0];
	size_t fence = text[1] == quote && text[2] == quote ? 3 : 1;

	for (size_t i = fence; text[i] && (fence == 3 || text[i] != '\n'); i++) {
		if (text[i] == '\\' && quote == '"' && text[i + 1]) {
			i++;
		} else if (strncmp(text + i, text, fence) == 0) {
			/* Quotes just before the closing three belong to the string. */
			while (fence == 3 && text[i + 3] == quote)
				i++;
			return i + fence;
		}
	}
	return 0;
}

static bool at_string(const struct reader *reader)
{
	return *reader->at == '"' || *reader->at == '\'';
}

static const char *read_name(struct reader *reader)
{
	skip_space(reader);

	const char *start = reader->at;
	bool quoted = at_string(reader);
	size_t len = quoted ? string_len(start) : strspn(start, BARE);

	reader->at += len;
	if (quoted && len > 2 && strspn(start + 1, BARE) == len - 2)
		return arena_copy(reader->arena, start + 1, len - 2);
	return len ? arena_copy(reader->arena, start, len) : NULL;
}

/* Goes into the table of that name, or the last of an array of them. */
static bool descend(struct level *level, const char *name)
{
	if (!json_object_get(level->table, name))
		json_object_set_new(level->table, name, json_object());

	json_t *child = json_object_get(level->table, name);
	level->table =
		json_is_array(child) ? json_array_get(child, json_array_size(child) - 1) : child;
	return json_is_object(level->table) && ++level->depth <= TOML_DEPTH_MAX;
}

/* Gives the last name of a dotted key, and leaves `level` at the table that holds it. */
static const char *read_key(struct reader *reader, struct level *level)
{
	const char *name = read_name(reader);

	while (name && take(reader, "."))
		name = descend(level, name) ? read_name(reader) : NULL;
	return name;
}

static json_t *read_value(struct reader *reader, unsigned depth);

static bool read_pair(struct reader *reader, struct level level)
{
	const char *name = read_key(reader, &level);

	return name && !json_object_get(level.table, name) && take(reader, "=") &&
	       json_object_set_new(level.table, name, read_value(reader, level.depth + 1)) == 0;
}

static json_t *read_items(struct reader *reader, json_t *fresh, const char *end, unsigned depth)
{
	json_auto_t *items = fresh;

	for (bool separated = true;; separated = take(reader, ",")) {
		skip_lines(reader);
		if (take(reader, end))
			return json_incref(items);
		if (!separated ||
		    (json_is_array(items)
			     ? json_array_append_new(items, read_value(reader, depth + 1)) < 0
			     : !read_pair(reader, (struct level){ items, depth })))
			return NULL;
		skip_lines(reader);
	}
}

static json_t *read_value(struct reader *reader, unsigned depth)
{
	if (depth > TOML_DEPTH_MAX)
		return NULL;
	if (take(reader, "["))
		return read_items(reader, json_array(), "]", depth);
	if (take(reader, "{"))
		return read_items(reader, json_object(), "}", depth);

	const char *start = reader->at;
	size_t len = at_string(reader) ? string_len(start) : strspn(start, BARE "+.: ");

	reader->at += len;
	return len ? json_string(text_trim_end(arena_copy(reader->arena, start, len))) : NULL;
}

/* After the first "[". */
static bool read_header(struct reader *reader, struct level *level)
{
	bool repeats = take(reader, "[");
	const char *name = read_key(reader, level);

	if (!name || !take(reader, repeats ? "]]" : "]"))
		return false;
	if (repeats && !json_object_get(level->table, name))
		json_object_set_new(level->table, name, json_array());
	if (repeats &&
	    json_array_append_new(json_object_get(level->table, name), json_object()) < 0)
		return false;
	return descend(level, name);
}

static bool read_document(struct reader *reader, json_t *root)
{
	struct level level = { root, 0 };

	for (skip_lines(reader); *reader->at; skip_lines(reader)) {
		bool is_header = take(reader, "[");

		if (is_header)
			level = (struct level){ root, 0 };
		if (!(is_header ? read_header(reader, &level) : read_pair(reader, level)))
			return false;
		skip_space(reader);
		if (!strchr("\r\n", *reader->at))
			return false;
	}
	return true;
}

json_t *toml_parse(struct bytes text, unsigned *bad_line)
{
	autoarena struct arena arena = { 0 };
	const char *after_mark = text_after(text.data, "\xef\xbb\xbf");
	struct reader reader = { &arena, after_mark ? after_mark : text.data };
	json_auto_t *root = json_object();
	unsigned line = 1;

	if (read_document(&reader, root) && reader.at == text.data + text.len)
		return json_incref(root);
	for (const char *at = text.data; at < reader.at; at++)
		line += *at == '\n';
	if (bad_line)
		*bad_line = line;
	return NULL;
}

static void print_value(struct buf *out, json_t *value)
{
	const char *name, *separator = "";
	json_t *item;
	size_t index;

	if (json_is_string(value)) {
		buf_add_text(out, json_string_value(value));
		return;
	}
	buf_add_char(out, json_is_array(value) ? '[' : '{');
	json_array_foreach(value, index, item) {
		buf_add_text(out, index ? ", " : "");
		print_value(out, item);
	}
	json_object_foreach(value, name, item) {
		buf_printf(out, "%s%s = ", separator, name);
		print_value(out, item);
		separator = ", ";
	}
	buf_add_char(out, json_is_array(value) ? ']' : '}');
}

static bool print_table(struct buf *out, struct buf *path, json_t *table, size_t max_bytes)
{
	size_t path_len = path->len;
	const char *name;
	json_t *value;

	json_object_foreach(table, name, value) {
		if (json_is_object(value))
			continue;
		buf_printf(out, "%s = ", name);
		print_value(out, value);
		buf_add_char(out, '\n');
	}
	json_object_foreach(table, name, value) {
		if (!json_is_object(value))
			continue;
		buf_printf(path, "%s%s", path_len ? "." : "", name);
		buf_printf(out, "\n[%s]\n", path->data);
		if (!print_table(out, path, value, max_bytes))
			return false;
		path->len = path_len;
	}
	return out->len <= max_bytes;
}

bool toml_print(struct buf *out, json_t *table, size_t max_bytes)
{
	autobuf struct buf path = { 0 };

	return print_table(out, &path, table, max_bytes);
}
