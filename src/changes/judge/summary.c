/* Says in a few lines what edits do to each repository. What they hold is a sandbox's work. */
#include "base/path.h"
#include "base/text.h"
#include "changes/judge/layout.h"
#include "git/config.h"
#include "git/refs.h"

#define LIST_MAX 12 /* of refs, settings and other files, each */
#define QUOTED_MAX_BYTES 100

struct summary {
	struct store *store;
	struct arena *arena;
	const edit_list *edits;
	const char *common_dir;
	const char *prefix; /* which names a repository other than the project's */
	strings refs, heads, settings, others;
	size_t objects[2], packs[2]; /* that come, and that go */
	bool has_index;
};

static const struct {
	const char *prefix, *word;
} ref_kinds[] = {
	{ "refs/heads/", "branch " },
	{ "refs/tags/", "tag " },
	{ "refs/remotes/", "remote branch " },
	{ "refs/", "" },
};

static const char *show_value(struct arena *arena, const char *value)
{
	const char *name = text_after(value, "ref: ");

	return name ? text_after(name, "refs/heads/") ?: name : arena_printf(arena, "%.7s", value);
}

/* NULL when nothing has moved. */
static const char *show_move(struct arena *arena, const char *what, const char *from,
			     const char *to)
{
	if (from && to && text_equal(from, to))
		return NULL;
	if (from && to)
		return arena_printf(arena, "%s: %s -> %s", what, show_value(arena, from),
				    show_value(arena, to));
	if (to)
		return arena_printf(arena, "%s: new at %s", what, show_value(arena, to));
	return from ? arena_printf(arena, "%s: deleted, was %s", what, show_value(arena, from))
		    : NULL;
}

static git_refs read_packed(struct summary *summary, const struct node *node)
{
	git_refs refs = { 0 };
	struct bytes text;

	if (git_node_read(summary->store, summary->arena, node, &text))
		git_packed_parse(summary->arena, &text, &refs);
	return refs;
}

static const char *value_of(struct summary *summary, const struct node *loose,
			    const git_refs *packed, const char *name)
{
	return loose->type == NODE_FILE
		       ? git_node_ref(summary->store, summary->arena, loose) ?: "invalid"
		       : git_packed_find(packed, name);
}

static void add_differing(struct summary *summary, const git_refs *side, const git_refs *other)
{
	vec_each(ref, side)
		if (!text_equal(ref->value, git_packed_find(other, ref->name) ?: ""))
			vec_push(summary->arena, &summary->refs, ref->name);
}

static const char *show_ref(struct arena *arena, const char *name)
{
	array_each(kind, ref_kinds)
		if (text_after(name, kind->prefix))
			return arena_printf(arena, "%s%s", kind->word,
					    text_after(name, kind->prefix));
	return name;
}

static strings ref_lines(struct summary *summary)
{
	struct arena *arena = summary->arena;
	const char *path = path_join(arena, summary->common_dir, "packed-refs");
	const struct edit *packed = edits_find(summary->edits, path);
	strings lines = { 0 };

	if (!packed && !summary->refs.len)
		return lines;

	struct node host = git_host_node(path);
	git_refs before = read_packed(summary, packed ? &packed->before : &host);
	git_refs after = packed ? read_packed(summary, &packed->after) : before;
	add_differing(summary, &before, &after);
	add_differing(summary, &after, &before);
	strings_sort(&summary->refs);
	vec_each(name, &summary->refs) {
		if (name > summary->refs.items && text_equal(name[-1], *name))
			continue;

		const struct edit none = { 0 };
		const struct edit *loose =
			edits_find(summary->edits, path_join(arena, summary->common_dir, *name))
				?: &none;
		const char *line = show_move(arena, show_ref(arena, *name),
					     value_of(summary, &loose->before, &before, *name),
					     value_of(summary, &loose->after, &after, *name));
		if (line)
			vec_push(arena, &lines, line);
	}
	return lines;
}

static strings read_settings(struct summary *summary, const struct node *node)
{
	git_config config = { 0 };
	strings lines = { 0 };
	struct bytes text;

	if (node->size <= GIT_CONFIG_MAX_BYTES &&
	    git_node_read(summary->store, summary->arena, node, &text))
		git_config_parse(summary->arena, &text, &config);
	vec_each(setting, &config)
		vec_push(summary->arena, &lines,
			 arena_printf(summary->arena, "%s = %s", setting->key,
				      setting->value ?: "true"));
	return lines;
}

static bool note_settings(struct summary *summary, const struct edit *edit)
{
	struct arena *arena = summary->arena;
	strings before = read_settings(summary, &edit->before);
	strings after = read_settings(summary, &edit->after);
	strings sides[] = { git_log_without(arena, &after, &before),
			    git_log_without(arena, &before, &after) };

	array_each(side, sides)
		vec_each(line, side)
			vec_push(arena, &summary->settings,
				 arena_printf(arena, "setting %s: %s",
					      side == sides ? "added" : "removed",
					      text_shorten(arena, *line, QUOTED_MAX_BYTES)));
	return sides[0].len || sides[1].len;
}

static bool note_head(struct summary *summary, const struct edit *edit, const struct git_path *at,
		      const struct project *project)
{
	struct arena *arena = summary->arena;
	bool is_own = project->git_dir && text_equal(at->common_dir, project->common_dir)
			      ? text_equal(at->git_dir, project->git_dir)
			      : at->git_dir == at->common_dir;
	const char *what =
		is_own ? "HEAD"
		: at->git_dir == at->common_dir
			? "HEAD of the main worktree"
			: arena_printf(arena, "HEAD of worktree %s", path_name(at->git_dir));
	const char *line =
		show_move(arena, what, git_node_ref(summary->store, arena, &edit->before),
			  git_node_ref(summary->store, arena, &edit->after));

	if (line)
		vec_push(arena, &summary->heads, line);
	return line;
}

static void note_object(struct summary *summary, const struct edit *edit, const char *name)
{
	bool goes = edit->after.type == NODE_ABSENT;

	if (!goes && edit->before.type != NODE_ABSENT)
		vec_push(summary->arena, &summary->others,
			 arena_printf(summary->arena, "%s overwritten", name));
	else if (text_ends_with(name, ".pack"))
		summary->packs[goes]++;
	else if (!text_after(name, "objects/pack/") && !text_after(name, "sharedindex."))
		summary->objects[goes]++;
}

static void note_other(struct summary *summary, const struct edit *edit, const char *name)
{
	const char *first = arena_copy(summary->arena, name, strcspn(name, "/") + 1);
	const char *verb = edit->before.type == NODE_ABSENT  ? "added"
			   : edit->after.type == NODE_ABSENT ? "deleted"
							     : "changed";
	const char *line = arena_printf(summary->arena, "%s %s", *first ? first : "pointer",
					strchr(first, '/') ? "changed" : verb);

	if (!summary->others.len ||
	    !text_equal(summary->others.items[summary->others.len - 1], line))
		vec_push(summary->arena, &summary->others, line);
}

static void note(struct summary *summary, const struct edit *edit, const struct git_path *at,
		 const struct project *project)
{
	const struct edit *head =
		edits_find(summary->edits, path_join(summary->arena, at->git_dir, "HEAD"));
	/* All that comes or goes with a git directory would only bury the news. */
	bool is_whole =
		head && (head->before.type == NODE_ABSENT || head->after.type == NODE_ABSENT);

	if (edit->before.type == edit->after.type && edit->before.mode != edit->after.mode &&
	    (edit_is_of_directory(edit) || edit->after.mode & ~edit->before.mode & S_IWOTH))
		vec_push(summary->arena, &summary->others,
			 arena_printf(summary->arena, "mode of %s: %04o -> %04o",
				      *at->name ? at->name : "the directory", edit->before.mode,
				      edit->after.mode));
	if (edit_is_of_directory(edit) || (edit == head && note_head(summary, edit, at, project)))
		return;
	if (at->part == PART_REF && at->is_shared)
		vec_push(summary->arena, &summary->refs, at->name);
	else if (at->part == PART_OBJECT)
		note_object(summary, edit, at->name);
	else if (is_whole)
		return;
	else if (at->part == PART_INDEX)
		summary->has_index |= !git_index_same(git_node_index(summary->store, &edit->before),
						      git_node_index(summary->store, &edit->after));
	else if ((at->part == PART_OTHER || at->part == PART_REFTABLE) &&
		 (!text_after(at->name, "config") || !note_settings(summary, edit)))
		note_other(summary, edit, at->name);
}

static void say(const struct summary *summary, const char *line, strings *lines)
{
	struct arena *arena = summary->store->arena;

	vec_push(arena, lines, arena_printf(arena, "%s%s", summary->prefix, line));
}

static void say_some(const struct summary *summary, const strings *list, const char *what,
		     strings *lines)
{
	size_t shown = list->len > LIST_MAX + 1 ? LIST_MAX : list->len;

	for (size_t i = 0; i < shown; i++)
		say(summary, list->items[i], lines);
	if (shown < list->len)
		say(summary, arena_printf(summary->arena, "%zu more %s", list->len - shown, what),
		    lines);
}

static void say_counts(const struct summary *summary, const size_t counts[2], const char *noun,
		       strings *lines)
{
	if (counts[0])
		say(summary,
		    arena_printf(summary->arena, "%zu new %s%s", counts[0], noun,
				 text_plural(counts[0])),
		    lines);
	if (counts[1])
		say(summary,
		    arena_printf(summary->arena, "%zu %s%s removed", counts[1], noun,
				 text_plural(counts[1])),
		    lines);
}

static void say_all(struct summary *summary, strings *lines)
{
	const struct edit *head =
		edits_find(summary->edits, path_join(summary->arena, summary->common_dir, "HEAD"));
	strings refs = ref_lines(summary);
	size_t said = lines->len;

	if (head && head->before.type == NODE_ABSENT)
		say(summary, "new repository", lines);
	else if (head && head->after.type == NODE_ABSENT)
		say(summary, "repository deleted", lines);
	if (lines->len > said && *summary->prefix)
		return;
	say_some(summary, &summary->heads, "worktrees", lines);
	say_some(summary, &refs, "refs", lines);
	if (summary->has_index)
		say(summary, "index changed", lines);
	say_counts(summary, summary->objects, "object", lines);
	say_counts(summary, summary->packs, "pack", lines);
	say_some(summary, &summary->settings, "settings", lines);
	say_some(summary, &summary->others, "files", lines);
	if (lines->len == said)
		say(summary, "only git's own bookkeeping", lines);
}

bool judge_is_summarised(const struct project *project, const struct edit *edit)
{
	return (!edit->risk || text_equal(edit->risk, RISK_OF_REPOSITORY)) &&
	       judge_is_git(project, edit->path);
}

int judge_git_summary(struct store *store, const struct project *project, const edit_list *edits,
		      strings *lines, struct err *err)
{
	autoarena struct arena arena = { 0 };
	VEC(struct summary) summaries = { 0 };

	(void)err; /* what cannot be read is said to have changed */
	vec_each(edit, edits) {
		struct git_path at = git_path_of(&arena, project, edits, edit->path);
		size_t i = summaries.len;

		if (!at.common_dir)
			continue;
		while (i && !text_equal(summaries.items[i - 1].common_dir, at.common_dir))
			i--;
		if (!i) {
			const char *name = project_name(&arena, project, at.common_dir);

			vec_push(&arena, &summaries,
				 (struct summary){
					 .store = store,
					 .arena = &arena,
					 .edits = edits,
					 .common_dir = at.common_dir,
					 .prefix = text_equal(name, ".git")
							   ? ""
							   : arena_printf(&arena, "%s: ", name) });
			i = summaries.len;
		}
		note(&summaries.items[i - 1], edit, &at, project);
	}
	vec_each(summary, &summaries)
		say_all(summary, lines);
	return 0;
}
