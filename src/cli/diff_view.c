/*
 * Prints edits. All but the patch itself is escaped and starts with "# ", so that git passes over
 * it; the patch has a mark before each line of a sandbox's, so that none can pass for ours.
 */
#include "cli/diff_view.h"

#include <sys/param.h>

#include "base/text.h"
#include "changes/diff/patch.h"
#include "changes/judge/judge.h"
#include "cli/changes.h"
#include "cli/say.h"

#define COMMENT "# "
#define PLAIN "\033[m"
#define BOLD "\033[1m"
#define ALARM "\033[1;31m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"

#define PIECE_MAX_BYTES 4096
#define STAT_NAME_COLUMNS 48
#define STAT_BAR_COLUMNS 20

static const char *const colours[] = {
	[PATCH_HEADER] = BOLD, [PATCH_RANGE] = CYAN,  [PATCH_PLAIN] = "",
	[PATCH_REMOVED] = RED, [PATCH_ADDED] = GREEN,
};

static const char *paint(const struct diff_view *view, const char *colour)
{
	return view->colour ? colour : "";
}

/* In pieces, since one line can be a whole file. */
static void put_visibly(FILE *out, const char *text, size_t len)
{
	for (size_t at = 0, end; at < len; at = end) {
		autoarena struct arena arena = { 0 };

		end = at + 1;
		if (text[at] == '\t' || !text[at]) {
			fputs(text[at] ? "\t" : "\\x00", out);
			continue;
		}
		while (end < len && text[end] && text[end] != '\t' &&
		       end - at < PIECE_MAX_BYTES + ((text[end] & 0xc0) == 0x80 ? 3 : 0))
			end++;
		fputs(text_escape(&arena, arena_copy(&arena, text + at, end - at)), out);
	}
}

static void put_line(const struct diff_view *view, enum patch_line kind, const char *lead,
		     const char *text, size_t len, bool visibly)
{
	const char *colour = paint(view, colours[kind]), *plain = *colour ? PLAIN : "";

	fputs(colour, view->out);
	fputs(lead, view->out);
	if (kind == PATCH_RANGE)
		fputs(plain, view->out);
	if (visibly)
		put_visibly(view->out, text, len);
	else
		fwrite(text, 1, len, view->out);
	if (kind != PATCH_RANGE)
		fputs(plain, view->out);
	fputc('\n', view->out);
}

static void patch_line(void *owner, enum patch_line kind, const char *lead, const char *text,
		       size_t len)
{
	const struct diff_view *view = owner;

	put_line(view, kind, lead, text, len, view->terminal);
}

static void comment_line(void *owner, enum patch_line kind, const char *lead, const char *text,
			 size_t len)
{
	const struct diff_view *view = owner;

	fputs(COMMENT, view->out);
	put_line(view, kind, lead, text, len, true);
}

static const char *name_of(const struct diff_view *view, const struct edit *edit)
{
	return project_name(view->store->arena, &view->project, edit->path);
}

static strings omissions(const struct diff_view *view)
{
	struct arena *arena = view->store->arena;
	strings notes = { 0 };

	vec_each(edit, &view->edits) {
		const char *what = patch_omission(arena, &view->project, &view->edits, edit);

		if (what)
			vec_push(arena, &notes,
				 arena_printf(arena, "%s: %s", name_of(view, edit), what));
	}
	return notes;
}

static void put_preamble(const struct diff_view *view)
{
	fprintf(view->out, COMMENT "%s\n", text_escape(view->store->arena, view->title));
	vec_each(line, &view->flags) {
		bool alarming = view->colour && !text_after(*line, ".git");

		fprintf(view->out, COMMENT "%s%s%s\n", alarming ? ALARM : "", *line,
			alarming ? PLAIN : "");
	}
}

static bool write_edit(struct diff_view *view, const struct patch *patch, const struct edit *edit,
		       enum binary_style style, struct patch_counts *counts)
{
	struct arena *arena = view->store->arena;
	struct err err;

	if (patch_write(patch, edit, style, counts, &err) == 0)
		return true;

	const char *failure =
		arena_printf(arena, "%s is left out: %s", name_of(view, edit), err.text);
	vec_push(arena, &view->failures, failure);
	if (patch->sink)
		fprintf(view->out, COMMENT "%s\n", text_escape(arena, failure));
	return false;
}

/* What git will not apply, but a reader must see. */
static bool is_for_reading(const struct diff_view *view, const struct edit *edit)
{
	return !patch_takes(&view->project, edit) && !judge_is_summarised(&view->project, edit);
}

void diff_view_patch(struct diff_view *view)
{
	const struct patch_sink comments = { comment_line, view }, lines = { patch_line, view };
	struct patch patch = patch_begin(view->store, &view->project, &comments);
	strings notes = omissions(view);
	struct patch_counts counts;

	put_preamble(view);
	vec_each(note, &notes)
		fprintf(view->out, COMMENT "not in the patch: %s\n",
			text_escape(view->store->arena, *note));
	vec_each(edit, &view->edits)
		if (!ferror(view->out) && is_for_reading(view, edit))
			write_edit(view, &patch, edit, BINARY_AS_TEXT, &counts);
	patch.sink = &lines;
	/* A reader gets the risky files first. For git they stay in the order of their paths. */
	vec_each(edit, &view->edits)
		if (!ferror(view->out) && view->terminal && edit->risk &&
		    patch_takes(&view->project, edit))
			write_edit(view, &patch, edit, BINARY_AS_TEXT, &counts);
	vec_each(edit, &view->edits)
		if (!ferror(view->out) && !(view->terminal && edit->risk) &&
		    patch_takes(&view->project, edit))
			write_edit(view, &patch, edit,
				   view->terminal ? BINARY_NAMED : BINARY_LITERAL, &counts);
}

struct measure {
	const struct edit *edit;
	const char *name;
	struct patch_counts counts;
	bool counted;
};

typedef VEC(struct measure) measure_list;

static measure_list measure_all(struct diff_view *view)
{
	struct patch patch = patch_begin(view->store, &view->project, NULL);
	measure_list measures = { 0 };

	vec_each(edit, &view->edits) {
		if ((!node_has_content(&edit->before) && !node_has_content(&edit->after)) ||
		    judge_is_summarised(&view->project, edit))
			continue;

		struct measure one = { .edit = edit, .name = name_of(view, edit), .counted = true };
		if (MAX(edit->before.size, edit->after.size) > PATCH_FILE_MAX_BYTES)
			one.counts.binary = true;
		else
			one.counted = write_edit(view, &patch, edit, BINARY_NAMED, &one.counts);
		vec_push(view->store->arena, &measures, one);
	}
	return measures;
}

static int columns_of(const char *text)
{
	int columns = 0;

	for (; *text; text++)
		columns += (*text & 0xc0) != 0x80;
	return columns;
}

static void put_bar(const struct diff_view *view, const char *colour, char mark, size_t lines,
		    size_t most)
{
	if (!lines)
		return;
	fputs(paint(view, colour), view->out);
	for (size_t len = MAX(1, lines * MIN(most, STAT_BAR_COLUMNS) / most); len; len--)
		fputc(mark, view->out);
	fputs(paint(view, PLAIN), view->out);
}

static void put_measure(const struct diff_view *view, const struct measure *one, int columns,
			size_t most)
{
	size_t lines = one->counts.added + one->counts.removed;

	fprintf(view->out, " %s%*s | ", one->name, MAX(0, columns - columns_of(one->name)), "");
	if (one->counts.binary || !one->counted) {
		fprintf(view->out, "%llu -> %llu bytes\n",
			(unsigned long long)one->edit->before.size,
			(unsigned long long)one->edit->after.size);
		return;
	}
	fprintf(view->out, "%*zu %s", snprintf(NULL, 0, "%zu", most), lines,
		lines ? "" : changes_kind(one->edit));
	put_bar(view, GREEN, '+', one->counts.added, most);
	put_bar(view, RED, '-', one->counts.removed, most);
	fputc('\n', view->out);
}

void diff_view_stat(struct diff_view *view)
{
	struct arena *arena = view->store->arena;
	measure_list measures = measure_all(view);
	strings notes = omissions(view);
	size_t added = 0, removed = 0, most = 1;
	int columns = 0;

	vec_each(one, &measures) {
		one->name = text_escape(arena, one->name);
		columns = MAX(columns, MIN(columns_of(one->name), STAT_NAME_COLUMNS));
		most = MAX(most, one->counts.added + one->counts.removed);
		added += one->counts.added;
		removed += one->counts.removed;
	}
	put_preamble(view);
	vec_each(note, &notes)
		fprintf(view->out, COMMENT "also %s\n", text_escape(arena, *note));
	vec_each(one, &measures)
		put_measure(view, one, columns, most);
	fprintf(view->out, " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n",
		measures.len, text_plural(measures.len), added, text_plural(added), removed,
		text_plural(removed));
}

json_t *diff_view_json(struct diff_view *view)
{
	json_t *all = changes_json(view->store, &view->project, &view->edits), *file;
	json_t *by_path = json_object();
	measure_list measures = measure_all(view);
	size_t index;

	json_array_foreach(json_object_get(all, "files"), index, file) {
		json_object_update_new(file, json_pack("{s:n, s:n, s:b}", "insertions", "deletions",
						       "binary", false));
		json_object_set(by_path, json_string_value(json_object_get(file, "path")), file);
	}
	vec_each(one, &measures) {
		file = json_object_get(by_path, text_to_utf8(view->store->arena, one->name));
		json_object_set_new(file, "binary", json_boolean(one->counts.binary));
		if (one->counts.binary || !one->counted)
			continue;
		json_object_set_new(file, "insertions",
				    json_integer((json_int_t)one->counts.added));
		json_object_set_new(file, "deletions",
				    json_integer((json_int_t)one->counts.removed));
	}
	json_decref(by_path);
	return all;
}
