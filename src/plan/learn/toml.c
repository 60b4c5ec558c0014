/*
 * Reads TOML from the user's files, which may be malformed. It accepts more than TOML does, and
 * leaves \u escapes as they are, since no URL or token needs one.
 */
#include "plan/learn/toml.h"

#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct parser {
	struct arena *arena;
	const char *at;
	struct source source;
	tool_config *config;
	unsigned depth, array_tables;
};

static void advance(struct parser *parser, size_t len)
{
	for (; len; len--)
		parser->source.line += *parser->at++ == '\n';
}

static bool take(struct parser *parser, const char *text)
{
	parser->at += strspn(parser->at, " \t");
	if (!text_after(parser->at, text))
		return false;
	advance(parser, strlen(text));
	return true;
}

static void skip_blank_lines(struct parser *parser)
{
	advance(parser, strspn(parser->at, " \t\r\n"));
	while (*parser->at == '#') {
		parser->at += strcspn(parser->at, "\n");
		advance(parser, strspn(parser->at, " \t\r\n"));
	}
}

/* What follows an opening `quote`, up to its match. */
static const char *parse_quoted(struct parser *parser, const char *quote)
{
	autobuf struct buf text = { 0 };

	while (!text_after(parser->at, quote)) {
		if (!*parser->at || (*parser->at == '\n' && !quote[1]))
			return NULL;
		if (quote[0] == '"' && parser->at[0] == '\\' && strspn(parser->at + 1, "\"\\"))
			parser->at++;
		buf_add_char(&text, *parser->at);
		advance(parser, 1);
	}
	parser->at += strlen(quote);
	return arena_strdup(parser->arena, buf_text(&text));
}

/* A string, or a run of the `bare` characters. */
static const char *parse_word(struct parser *parser, const char *bare)
{
	static const char *const quotes[] = { "\"\"\"", "'''", "\"", "'" };

	array_each(quote, quotes)
		if (take(parser, *quote))
			return parse_quoted(parser, *quote);

	size_t len = strspn(parser->at, bare);
	parser->at += len;
	return len ? arena_copy(parser->arena, parser->at - len, len) : NULL;
}

static const char *parse_key(struct parser *parser, const char *table)
{
	autobuf struct buf key = { 0 };

	buf_add_text(&key, table);
	do {
		const char *part = parse_word(parser, BARE_KEY);

		if (!part)
			return NULL;
		buf_printf(&key, "%s%s", key.len ? "." : "", part);
	} while (take(parser, "."));
	return arena_strdup(parser->arena, buf_text(&key));
}

static bool parse_value(struct parser *parser, const char *key);

static bool parse_pair(struct parser *parser, const char *table)
{
	const char *key = parse_key(parser, table);

	return key && take(parser, "=") && parse_value(parser, key);
}

/* The items of an array or the pairs of an inline table, up to `close`. */
static bool parse_items(struct parser *parser, const char *key, const char *close)
{
	if (++parser->depth > TOML_DEPTH_MAX)
		return false;
	skip_blank_lines(parser);
	for (unsigned i = 0; !take(parser, close); i++) {
		if (*close == '}'
			    ? !parse_pair(parser, key)
			    : !parse_value(parser, arena_printf(parser->arena, "%s.%u", key, i)))
			return false;
		skip_blank_lines(parser);
		take(parser, ",");
		skip_blank_lines(parser);
	}
	parser->depth--;
	return true;
}

static bool parse_value(struct parser *parser, const char *key)
{
	if (take(parser, "["))
		return parse_items(parser, key, "]");
	if (take(parser, "{"))
		return parse_items(parser, key, "}");

	const char *value = parse_word(parser, BARE_KEY "+.:");
	if (value)
		tool_config_set(parser->arena, parser->config,
				(struct tool_setting){ key, value, parser->source });
	return value;
}

/* What follows a "[" at the start of a line. Arrays of tables share one count. */
static const char *parse_header(struct parser *parser)
{
	bool array = take(parser, "[");
	const char *table = parse_key(parser, "");

	if (!table || !take(parser, array ? "]]" : "]"))
		return NULL;
	return array ? arena_printf(parser->arena, "%s.%u", table, parser->array_tables++) : table;
}

static bool parse_document(struct parser *parser)
{
	const char *table = "";

	for (skip_blank_lines(parser); *parser->at; skip_blank_lines(parser)) {
		if (take(parser, "["))
			table = parse_header(parser);
		else if (!parse_pair(parser, table))
			return false;
		if (!table)
			return false;
	}
	return true;
}

bool toml_read(struct lesson *lesson, const char *path, tool_config *config)
{
	struct tool_file file;

	if (!lesson_read(lesson, path, &file))
		return false;

	struct parser parser = { lesson->arena, file.text, file.source, .config = config };
	parser.source.line = 1;
	if (!parse_document(&parser)) {
		lesson_notice(lesson, &parser.source, "not valid TOML; ignored from here on");
		lesson_conceal(lesson, &file.source);
	}
	return true;
}
