/* A glob and a text, on two lines. Where their dialects agree, libc's fnmatch() is the judge. */
#include <fnmatch.h>

#include "base/buf.h"
#include "base/scope.h"
#include "egress/glob.h"
#include "fuzz.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	autofree char *whole = fuzz_text(data, size < 512 ? size : 512);
	size_t len = strcspn(whole, "\n");
	autofree char *glob = fuzz_text(whole, len);
	const char *text = whole + len + (whole[len] != '\0');
	bool matches = glob_matches(glob, '/', text);
	struct err err;

	require(!matches || glob_check(glob, &err) == 0);
	check_quoted(text);
	if (strpbrk(glob, "[{}\\") || strstr(glob, "**") || len > JUDGED_LEN_MAX)
		return 0;
	require(matches == (fnmatch(glob, text, FNM_PATHNAME) == 0));
	require(glob_matches(glob, '\0', text) == (fnmatch(glob, text, 0) == 0));
	if (!strchr(glob, ','))
		require(glob_matches(arena_printf(&arena, "{%s,%s}", glob, glob), '/', text) ==
			matches);
	return 0;
}
