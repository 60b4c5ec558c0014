/*
 * Builds a tree from libyaml's events. The bytes are untrusted: libyaml's own loader has no
 * limits, and its time is quadratic in the nesting depth and in the number of %TAG directives, so
 * each limit is checked as the input arrives.
 */
#include "policy/document.h"

#include <errno.h>
#include <yaml.h>

#include "base/text.h"

#define autoparser __attribute__((cleanup(yaml_parser_delete)))
#define autoevent __attribute__((cleanup(yaml_event_delete)))
#define autotoken __attribute__((cleanup(yaml_token_delete)))

#define GLOB_HINT "quote a value that starts with '*'"

/* What a tree would cost with its aliases written out. */
struct weight {
	size_t nodes, bytes, depth;
};

struct anchor {
	const char *name;
	const struct node *node;
	struct weight weight;
};

struct reader {
	struct arena *arena;
	const char *name;
	struct bytes bytes;
	yaml_parser_t *parser;
	VEC(struct anchor) anchors;
	struct weight total; /* so far; its depth is the greatest since the open node began */
	struct err *err;
};

static int fail_at(const struct reader *reader, yaml_mark_t mark)
{
	return fail_context(reader->err, "%s:%zu:%zu", reader->name, mark.line + 1,
			    mark.column + 1);
}

#define refuse(reader, mark, ...) (err_set((reader)->err, 0, __VA_ARGS__), fail_at(reader, mark))

/* For bytes that are not text, libyaml gives only an offset. */
static yaml_mark_t mark_of_offset(struct bytes bytes, size_t offset)
{
	yaml_mark_t mark = { 0 };

	for (size_t i = 0; i < offset && i < bytes.len; i++) {
		mark.line += bytes.data[i] == '\n';
		mark.column = bytes.data[i] == '\n' ? 0 : mark.column + 1;
	}
	return mark;
}

/* Text that is pasted from a web page has them. They look like spaces, and YAML takes them for
 * letters. */
static bool find_no_break_space(const struct reader *reader, yaml_mark_t *mark)
{
	const yaml_parser_t *parser = reader->parser;
	const char *space = memmem(reader->bytes.data, reader->bytes.len, "\xc2\xa0", 2);

	if (!space)
		return false;
	*mark = mark_of_offset(reader->bytes, (size_t)(space - reader->bytes.data));
	return mark->line <= parser->problem_mark.line &&
	       mark->line >= (parser->context ? parser->context_mark : parser->problem_mark).line;
}

static int next_event(const struct reader *reader, yaml_event_t *event)
{
	yaml_parser_t *parser = reader->parser;
	yaml_mark_t space;

	if (yaml_parser_parse(parser, event))
		return 0;
	if (!parser->problem)
		return fail(reader->err, ENOMEM, "%s", reader->name);
	if (parser->error == YAML_READER_ERROR)
		return refuse(reader, mark_of_offset(reader->bytes, parser->problem_offset),
			      "%s; a policy is UTF-8 text", parser->problem);
	if (find_no_break_space(reader, &space))
		return refuse(reader, space, "%s; this is a no-break space, not a plain one",
			      parser->problem);
	if (!parser->context)
		return refuse(reader, parser->problem_mark, "%s", parser->problem);
	if (text_ends_with(parser->context, "next token"))
		return refuse(reader, parser->problem_mark,
			      "a tab, '`', '@' or '%%' cannot stand here; indent with spaces, and "
			      "quote a value that starts with one");
	if (text_ends_with(parser->context, "alias"))
		return refuse(reader, parser->context_mark, "malformed alias; " GLOB_HINT);
	return refuse(reader, parser->problem_mark, "%s %s from line %zu", parser->problem,
		      parser->context, parser->context_mark.line + 1);
}

static int weigh(struct reader *reader, yaml_mark_t mark, struct weight more)
{
	struct weight *total = &reader->total;

	total->nodes += more.nodes;
	total->bytes += more.bytes;
	if (more.depth > total->depth)
		total->depth = more.depth;
	if (total->depth > DOCUMENT_DEPTH_MAX)
		return refuse(reader, mark, "nested more than %d deep", DOCUMENT_DEPTH_MAX);
	if (total->nodes > DOCUMENT_NODES_MAX)
		return refuse(reader, mark, "more than %d values, with aliases expanded",
			      DOCUMENT_NODES_MAX);
	if (total->bytes > DOCUMENT_BYTES_MAX)
		return refuse(reader, mark, "larger than 1 MiB, with aliases expanded");
	return 0;
}

static int read_alias(struct reader *reader, const yaml_event_t *event, size_t depth,
		      const struct node **out)
{
	const char *name = (const char *)event->data.alias.anchor;

	for (size_t i = reader->anchors.len; i > 0; i--) {
		struct anchor anchor = reader->anchors.items[i - 1];

		if (text_equal(anchor.name, name)) {
			*out = anchor.node;
			anchor.weight.depth += depth;
			return weigh(reader, event->start_mark, anchor.weight);
		}
	}
	return refuse(reader, event->start_mark, "unknown alias '*%.100s'; " GLOB_HINT, name);
}

/* Any other tag would ask for a conversion that is not made. */
static int check_tag(const struct reader *reader, yaml_mark_t mark, const yaml_char_t *tag)
{
	static const char *const harmless[] = {
		YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
		YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG,
	};

	if (!tag)
		return 0;
	array_each(name, harmless)
		if (text_equal(*name, (const char *)tag))
			return 0;
	return refuse(reader, mark, "unsupported tag '%.100s'; quote a value that starts with '!'",
		      (const char *)tag);
}

static bool spells_null(const char *text)
{
	return !*text || text_equal(text, "~") || text_equal(text, "null") ||
	       text_equal(text, "Null") || text_equal(text, "NULL");
}

static int read_scalar(struct reader *reader, const yaml_event_t *event, struct node *node)
{
	size_t len = event->data.scalar.length;

	node->text = arena_copy(reader->arena, event->data.scalar.value, len);
	if (strlen(node->text) != len)
		return refuse(reader, event->start_mark, "a value cannot hold a NUL character");
	node->kind = event->data.scalar.plain_implicit && spells_null(node->text) ? NODE_NULL
										  : NODE_SCALAR;
	return weigh(reader, event->start_mark, (struct weight){ .bytes = len });
}

static int check_key(const struct reader *reader, yaml_mark_t mark, const struct node *map,
		     const struct node *key)
{
	if (!key->text)
		return refuse(reader, mark, "a key cannot be a list or a mapping");
	if (map->children.len / 2 == DOCUMENT_KEYS_MAX)
		return refuse(reader, mark, "more than %d keys in one mapping", DOCUMENT_KEYS_MAX);
	for (size_t i = 0; i < map->children.len; i += 2)
		if (text_equal(map->children.items[i]->text, key->text))
			return refuse(reader, mark, "duplicate key '%.100s', first on line %zu",
				      key->text, map->children.items[i]->line);
	return 0;
}

static int read_node(struct reader *reader, const yaml_event_t *event, size_t depth,
		     const struct node **out);

static int read_children(struct reader *reader, size_t depth, struct node *node)
{
	for (;;) {
		autoevent yaml_event_t event = { 0 };
		const struct node *child;

		if (next_event(reader, &event) < 0)
			return -1;
		if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
			return 0;
		if (read_node(reader, &event, depth, &child) < 0)
			return -1;
		if (node->kind == NODE_MAP && node->children.len % 2 == 0 &&
		    check_key(reader, event.start_mark, node, child) < 0)
			return -1;
		vec_push(reader->arena, &node->children, child);
	}
}

/* A name counts only once its node is complete, so no alias can make a cycle. */
static int add_anchor(struct reader *reader, yaml_mark_t mark, const yaml_char_t *name,
		      struct anchor anchor)
{
	if (!name)
		return 0;
	if (reader->anchors.len == DOCUMENT_ANCHORS_MAX)
		return refuse(reader, mark, "more than %d anchors", DOCUMENT_ANCHORS_MAX);
	anchor.name = arena_strdup(reader->arena, (const char *)name);
	vec_push(reader->arena, &reader->anchors, anchor);
	return 0;
}

static int read_content(struct reader *reader, const yaml_event_t *event, size_t depth,
			struct node *node)
{
	bool scalar = event->type == YAML_SCALAR_EVENT;
	struct weight own = { .nodes = 1, .depth = scalar ? depth : depth + 1 };

	node->line = event->start_mark.line + 1;
	node->column = event->start_mark.column + 1;
	/* The events of scalars, lists and maps all begin with the anchor and the tag. */
	if (check_tag(reader, event->start_mark, event->data.scalar.tag) < 0 ||
	    weigh(reader, event->start_mark, own) < 0)
		return -1;
	if (scalar)
		return read_scalar(reader, event, node);
	node->kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
	return read_children(reader, depth + 1, node);
}

/* `depth` counts the lists and maps around the node. */
static int read_node(struct reader *reader, const yaml_event_t *event, size_t depth,
		     const struct node **out)
{
	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(reader, event, depth, out);

	struct node *node = arena_alloc(reader->arena, sizeof(*node));
	struct weight before = reader->total, *total = &reader->total;

	total->depth = depth;
	if (read_content(reader, event, depth, node) < 0)
		return -1;

	struct weight own = { total->nodes - before.nodes, total->bytes - before.bytes,
			      total->depth - depth };
	if (before.depth > total->depth)
		total->depth = before.depth;
	*out = node;
	return add_anchor(reader, event->start_mark, event->data.scalar.anchor,
			  (struct anchor){ .node = node, .weight = own });
}

static int read_stream(struct reader *reader, const struct node **root)
{
	for (bool begun = false;;) {
		autoevent yaml_event_t event = { 0 };

		if (next_event(reader, &event) < 0)
			return -1;
		switch (event.type) {
		case YAML_STREAM_END_EVENT:
			return 0;
		case YAML_STREAM_START_EVENT:
		case YAML_DOCUMENT_END_EVENT:
			break;
		case YAML_DOCUMENT_START_EVENT:
			if (begun)
				return refuse(reader, event.start_mark,
					      "a second document starts here; a policy is one");
			begun = true;
			break;
		default:
			if (read_node(reader, &event, 0, root) < 0)
				return -1;
		}
	}
}

static int start_parser(const struct reader *reader, yaml_parser_t *parser)
{
	if (!yaml_parser_initialize(parser))
		return fail(reader->err, ENOMEM, "%s", reader->name);
	yaml_parser_set_input_string(parser, (const unsigned char *)reader->bytes.data,
				     reader->bytes.len);
	return 0;
}

/*
 * The parser compares all %TAG directives with each other before it gives an event, so they are
 * looked for in the tokens. Where this stops early, the parser stops too and says why.
 */
static int refuse_tag_directives(const struct reader *reader)
{
	autoparser yaml_parser_t scanner = { 0 };

	if (start_parser(reader, &scanner) < 0)
		return -1;
	for (size_t depth = 0; depth <= DOCUMENT_DEPTH_MAX;) {
		autotoken yaml_token_t token = { 0 };

		if (!yaml_parser_scan(&scanner, &token) || token.type == YAML_STREAM_END_TOKEN)
			break;
		if (token.type == YAML_TAG_DIRECTIVE_TOKEN)
			return refuse(reader, token.start_mark, "%%TAG is not supported");
		if (token.type == YAML_FLOW_SEQUENCE_START_TOKEN ||
		    token.type == YAML_FLOW_MAPPING_START_TOKEN)
			depth++;
		if (depth && (token.type == YAML_FLOW_SEQUENCE_END_TOKEN ||
			      token.type == YAML_FLOW_MAPPING_END_TOKEN))
			depth--;
	}
	return 0;
}

int document_parse(struct arena *arena, const char *name, struct bytes bytes,
		   const struct node **root, struct err *err)
{
	static const struct node empty = { NODE_NULL, "", .line = 1, .column = 1 };
	autoparser yaml_parser_t parser = { 0 };
	struct reader reader = { arena, name, bytes, &parser, .err = err };
	const struct node *found = &empty;

	if (refuse_tag_directives(&reader) < 0 || start_parser(&reader, &parser) < 0 ||
	    read_stream(&reader, &found) < 0)
		return -1;
	*root = found;
	return 0;
}
