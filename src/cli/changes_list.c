/* Lists edits for people and for programs. A sandbox chose the names, so all are escaped. */
#include "base/buf.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/judge/judge.h"
#include "cli/changes.h"
#include "cli/say.h"
#include "sandbox/event_json.h"

#define FOLD_DEPTH_MAX 8
#define ROW_FORMAT "%-9s %s"

enum kind {
	KIND_ADDED,
	KIND_MODIFIED,
	KIND_DELETED,
	KIND_REPLACED,
	KIND_MODE,
	KIND_COUNT
};

static const struct {
	const char *name, *counted;
} kinds[KIND_COUNT] = {
	[KIND_ADDED] = { "added", "added" },         [KIND_MODIFIED] = { "modified", "modified" },
	[KIND_DELETED] = { "deleted", "deleted" },   [KIND_REPLACED] = { "replaced", "replaced" },
	[KIND_MODE] = { "mode", "with a new mode" },
};

static const char *const type_names[] = {
	[NODE_FILE] = "file",
	[NODE_DIRECTORY] = "directory",
	[NODE_LINK] = "link",
	[NODE_FIFO] = "fifo",
};

struct row {
	const struct edit *edit;
	const char *name; /* a directory's ends with a slash */
};

typedef VEC(struct row) row_list;

struct rows {
	row_list risky, conflicting, plain;
	bool in_git; /* some were left to the summary */
};

static enum kind kind_of(const struct edit *edit)
{
	struct node before = edit->before, after = edit->after;
	struct err unused;

	if (before.type == NODE_ABSENT)
		return KIND_ADDED;
	if (after.type == NODE_ABSENT)
		return KIND_DELETED;
	if (before.type != after.type)
		return KIND_REPLACED;
	if (before.mode == after.mode)
		return KIND_MODIFIED;
	after.mode = before.mode;
	return node_same(&before, &after, &unused) > 0 ? KIND_MODE : KIND_MODIFIED;
}

const char *changes_kind(const struct edit *edit)
{
	return kinds[kind_of(edit)].name;
}

static uint32_t type_of(const struct edit *edit)
{
	return edit->after.type == NODE_ABSENT ? edit->before.type : edit->after.type;
}

/* A directory that comes or goes with its content needs no mention of its own. */
static bool is_implied(const edit_list *edits, const struct edit *edit)
{
	return type_of(edit) == NODE_DIRECTORY &&
	       (edit->before.type == NODE_ABSENT || edit->after.type == NODE_ABSENT) &&
	       edit + 1 < edits->items + edits->len && path_below(edit->path, edit[1].path);
}

static struct rows sort_out(struct arena *arena, const struct project *project,
			    const edit_list *edits)
{
	struct rows rows = { 0 };

	vec_each(edit, edits) {
		bool is_summarised = judge_is_summarised(project, edit);
		row_list *list = edit->risk && !is_summarised ? &rows.risky
				 : edit->conflict             ? &rows.conflicting
							      : &rows.plain;

		rows.in_git |= judge_is_git(project, edit->path);
		if (list == &rows.plain && (is_summarised || is_implied(edits, edit)))
			continue;

		const char *name = project_name(arena, project, edit->path);
		if (type_of(edit) == NODE_DIRECTORY)
			name = arena_printf(arena, "%s/", name);
		vec_push(arena, list, (struct row){ edit, name });
	}
	return rows;
}

static void add_counts(struct buf *text, const size_t counts[KIND_COUNT])
{
	for (int kind = 0; kind < KIND_COUNT; kind++)
		if (counts[kind])
			buf_printf(text, "%s%zu %s", text->len ? ", " : "", counts[kind],
				   kinds[kind].counted);
}

const char *changes_tally(struct arena *arena, const struct project *project,
			  const edit_list *edits)
{
	autobuf struct buf text = { 0 };
	size_t counts[KIND_COUNT] = { 0 };
	bool in_git = false;

	vec_each(edit, edits) {
		if (judge_is_git(project, edit->path))
			in_git = true;
		else if (!is_implied(edits, edit))
			counts[kind_of(edit)]++;
	}
	add_counts(&text, counts);
	if (in_git)
		buf_printf(&text, "%schanges to .git", text.len ? ", and " : "");
	return text.len ? arena_strdup(arena, text.data) : "no changes";
}

/* How much of `name` is its first `depth` directories, or as many as it has. */
static size_t prefix_len(const char *name, unsigned depth)
{
	const char *end = name;

	for (const char *slash; depth && (slash = strchr(end, '/')); depth--)
		end = slash + 1;
	return (size_t)(end - name);
}

/* How many rows from `first` on make one line, when all below `depth` directories is folded. */
static size_t fold_len(const row_list *rows, size_t first, unsigned depth)
{
	const char *name = rows->items[first].name;
	size_t len = prefix_len(name, depth), end = first + 1;

	if (len == prefix_len(name, depth - 1))
		return 1;
	while (end < rows->len && strncmp(rows->items[end].name, name, len) == 0)
		end++;
	return end - first;
}

/* The greatest at which the rows fit, else the least. */
static unsigned fold_depth(const row_list *rows, size_t max_lines)
{
	unsigned depth = FOLD_DEPTH_MAX;

	for (; depth > 1; depth--) {
		size_t lines = 0;

		for (size_t at = 0; at < rows->len && lines <= max_lines; lines++)
			at += fold_len(rows, at, depth);
		if (lines <= max_lines)
			break;
	}
	return depth;
}

static const char *folded_line(struct arena *arena, const struct row *rows, size_t len,
			       unsigned depth)
{
	autobuf struct buf text = { 0 };
	size_t counts[KIND_COUNT] = { 0 };
	enum kind kind = kind_of(rows->edit);

	if (len == 1)
		return arena_printf(arena, ROW_FORMAT, kinds[kind].name, rows->name);
	for (size_t i = 0; i < len; i++)
		counts[kind_of(rows[i].edit)]++;
	if (counts[kind] == len)
		buf_printf(&text, "%zu files", len);
	else
		add_counts(&text, counts);
	return arena_printf(
		arena, ROW_FORMAT " (%s)", counts[kind] == len ? kinds[kind].name : "changed",
		arena_copy(arena, rows->name, prefix_len(rows->name, depth)), text.data);
}

static void add_plain(struct arena *arena, const row_list *rows, size_t max_lines, strings *lines)
{
	bool fits = rows->len <= max_lines;
	unsigned depth = fits ? 0 : fold_depth(rows, max_lines);
	size_t at = 0;

	for (size_t shown = 0; at < rows->len && shown < max_lines; shown++) {
		size_t len = fits ? 1 : fold_len(rows, at, depth);

		vec_push(arena, lines, folded_line(arena, &rows->items[at], len, depth));
		at += len;
	}
	if (at < rows->len)
		vec_push(arena, lines, arena_printf(arena, "and %zu more", rows->len - at));
}

static strings git_summary(struct store *store, const struct project *project,
			   const edit_list *edits)
{
	strings lines = { 0 };
	struct err err;

	if (judge_git_summary(store, project, edits, &lines, &err) < 0)
		vec_push(store->arena, &lines,
			 arena_printf(store->arena, "changed, but cannot be read: %s", err.text));
	return lines;
}

static const char *flagged_line(struct arena *arena, const char *flag, const struct row *row,
				const char *why)
{
	return arena_printf(arena, ROW_FORMAT " (%s): %s", flag, row->name, changes_kind(row->edit),
			    why);
}

static void add_conflicts(struct arena *arena, const row_list *rows, strings *lines)
{
	vec_each(row, rows)
		if (row->edit->conflict)
			vec_push(arena, lines,
				 flagged_line(arena, "CONFLICT", row, row->edit->conflict));
}

strings changes_lines(struct store *store, const struct project *project, const edit_list *edits,
		      size_t max_lines)
{
	struct arena *arena = store->arena;
	struct rows rows = sort_out(arena, project, edits);
	strings lines = { 0 };

	vec_each(row, &rows.risky)
		vec_push(arena, &lines, flagged_line(arena, "RISKY", row, row->edit->risk));
	add_conflicts(arena, &rows.risky, &lines);
	add_conflicts(arena, &rows.conflicting, &lines);
	if (max_lines)
		add_plain(arena, &rows.plain, max_lines, &lines);

	strings summary = rows.in_git ? git_summary(store, project, edits) : (strings){ 0 };
	vec_each(line, &summary)
		vec_push(arena, &lines, arena_printf(arena, ROW_FORMAT, ".git", *line));
	vec_each(line, &lines)
		*line = text_escape(arena, *line);
	return lines;
}

static json_t *mode_json(const struct node *node)
{
	return node->type == NODE_ABSENT ? json_null() : json_sprintf("%04o", node->mode);
}

json_t *changes_edit_json(struct arena *arena, const struct project *project,
			  const struct edit *edit)
{
	return json_pack("{s:o, s:s, s:s?, s:o, s:o, s:o, s:o}", "path",
			 say_json_text(project_name(arena, project, edit->path)), "change",
			 changes_kind(edit), "type", type_names[type_of(edit)], "old_mode",
			 mode_json(&edit->before), "new_mode", mode_json(&edit->after), "risk",
			 say_json_text(edit->risk), "conflict", say_json_text(edit->conflict));
}

json_t *changes_json(struct store *store, const struct project *project, const edit_list *edits)
{
	struct rows rows = sort_out(store->arena, project, edits);
	const row_list lists[] = { rows.risky, rows.conflicting, rows.plain };
	strings summary = rows.in_git ? git_summary(store, project, edits) : (strings){ 0 };
	json_t *files = json_array();

	array_each(list, lists)
		vec_each(row, list)
			json_array_append_new(files,
					      changes_edit_json(store->arena, project, row->edit));
	return json_pack("{s:o, s:o, s:o}", "workspace", say_json_text(project->root), "files",
			 files, "git", json_from_strings(&summary));
}
