/* Parses loose refs, packed-refs and reflogs. A sandbox may have written every byte. */
#include "git/refs.h"

#include <limits.h>
#include <stdlib.h>

#include "base/text.h"

/* Of the object's name that `text` starts with, or 0. */
static size_t id_len(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return len == 40 || len == 64 ? len : 0;
}

bool git_ref_name_is_valid(const char *name)
{
	static const char *const banned[] = { "..", "//", "/.", ".lock/", "@{" };

	if (!text_after(name, "refs/") || text_ends_with(name, "/") ||
	    text_ends_with(name, ".lock") || strpbrk(name, " ~^:?*[\\\x7f") ||
	    strlen(name) >= PATH_MAX)
		return false;
	array_each(part, banned)
		if (strstr(name, *part))
			return false;
	for (; *name; name++)
		if ((unsigned char)*name < ' ')
			return false;
	return true;
}

const char *git_ref_parse(struct arena *arena, const struct bytes *text)
{
	const char *value = text_trim_end(arena_strdup(arena, text->data));
	const char *name = text_after(value, "ref: ");

	if (strlen(text->data) != text->len || !*value)
		return NULL;
	return (name ? git_ref_name_is_valid(name) : !value[id_len(value)]) ? value : NULL;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct git_ref *)left)->name, ((const struct git_ref *)right)->name);
}

static bool parse_packed_line(struct arena *arena, char *line, git_refs *refs)
{
	size_t len = id_len(line + (*line == '^'));

	if (*line == '^')
		return len && !line[len + 1] && refs->len;
	if (!len || line[len] != ' ' || !git_ref_name_is_valid(line + len + 1))
		return false;
	line[len] = '\0';
	vec_push(arena, refs, (struct git_ref){ line + len + 1, line });
	return true;
}

bool git_packed_parse(struct arena *arena, const struct bytes *text, git_refs *refs)
{
	char *line = arena_strdup(arena, text->data);
	git_refs found = { 0 };

	*refs = found;
	if (strlen(line) != text->len)
		return false;
	for (bool is_first = true; *line; is_first = false) {
		char *end = strchr(line, '\n');

		if (!end)
			return false;
		*end = '\0';
		if (!(is_first && text_after(line, "# pack-refs with:")) &&
		    !parse_packed_line(arena, line, &found))
			return false;
		line = end + 1;
	}
	if (found.len)
		qsort(found.items, found.len, sizeof(*found.items), by_name);
	for (size_t i = 1; i < found.len; i++)
		if (by_name(&found.items[i - 1], &found.items[i]) == 0)
			return false;
	*refs = found;
	return true;
}

const char *git_packed_find(const git_refs *refs, const char *name)
{
	const struct git_ref key = { .name = name };
	const struct git_ref *found =
		refs->len ? bsearch(&key, refs->items, refs->len, sizeof(key), by_name) : NULL;

	return found ? found->value : NULL;
}

git_refs git_packed_below(struct arena *arena, const git_refs *refs, const char *name)
{
	const char *prefix = arena_printf(arena, "%s/", name);
	size_t low = 0, high = refs->len;
	git_refs below = { 0 };

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(refs->items[middle].name, prefix) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < refs->len && text_after(refs->items[low].name, prefix); low++)
		vec_push(arena, &below, refs->items[low]);
	return below;
}

void git_packed_without(const struct bytes *text, const strings *dropped, struct buf *out)
{
	autoarena struct arena scratch = { 0 };
	strings lines = text_split(&scratch, text->data, "\n");
	bool keep = true;

	vec_each(line, &lines) {
		size_t len = id_len(*line);

		/* What a tag peels to goes with the line before it. */
		if (len)
			keep = !strings_sorted_contain(dropped, *line + len + 1);
		if (keep)
			buf_printf(out, "%s\n", *line);
	}
}

const char *git_log_value(struct arena *arena, const char *line, bool after)
{
	size_t len = id_len(line);

	if (!len || line[len] != ' ' || id_len(line + len + 1) != len)
		return NULL;
	line += after ? len + 1 : 0;
	return strspn(line, "0") >= len ? "" : arena_copy(arena, line, len);
}

strings git_log_without(struct arena *arena, const strings *lines, const strings *others)
{
	strings sorted = { 0 }, left = { 0 };

	vec_each(line, others)
		vec_push(arena, &sorted, *line);
	strings_sort(&sorted);
	vec_each(line, lines)
		if (!strings_sorted_contain(&sorted, *line))
			vec_push(arena, &left, *line);
	return left;
}
