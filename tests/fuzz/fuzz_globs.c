/* A glob and a text, on two lines. Where their dialects agree, libc's fnmatch() is the judge. */
#include <fnmatch.h>

#include "base/buf.h"
#include "egress/glob.h"
#include "fuzz.h"

#define INPUT_LEN_MAX 512
#define JUDGED_LEN_MAX 24 /* fnmatch() may backtrack */

static void check_quoted(const char *text)
{
	autobuf struct buf quoted = { 0 };

	for (const char *at = text; *at; at++)
		buf_printf(&quoted, "\\%c", *at);
	require(glob_matches(buf_text(&quoted), '/', text));
	buf_add_char(&quoted, '?');
	require(!glob_matches(quoted.data, '/', text));
}

static void check_against_libc(const char *glob, const char *text, bool matches)
{
	autoarena struct arena arena = { 0 };
	const char *twice = arena_printf(&arena, "{%s,%s}", glob, glob);

	if (strpbrk(glob, "[{}\\") || strstr(glob, "**") || strlen(glob) > JUDGED_LEN_MAX)
		return;
	require(matches == (fnmatch(glob, text, FNM_PATHNAME) == 0));
	require(glob_matches(glob, '\0', text) == (fnmatch(glob, text, 0) == 0));
	require(strchr(glob, ',') || glob_matches(twice, '/', text) == matches);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *whole = fuzz_text(data, size < INPUT_LEN_MAX ? size : INPUT_LEN_MAX);
	size_t len = strcspn(whole, "\n");
	char *glob = fuzz_text(whole, len);
	const char *text = whole + len + (whole[len] != '\0');
	bool matches = glob_matches(glob, '/', text);
	struct err err;

	require(!matches || glob_check(glob, &err) == 0);
	if (glob_check(glob, &err) == 0)
		require(strstr(glob, "**") || !glob_has_stray_stars(glob, '/'));
	check_quoted(text);
	check_against_libc(glob, text, matches);
	free(glob);
	free(whole);
	return 0;
}
