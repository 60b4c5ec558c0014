/* Formats error sentences. The text may hold untrusted bytes: whoever prints it escapes it. */
#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_clause(struct err *err, const char *clause)
{
	size_t used = strlen(err->text);

	if (snprintf(err->text + used, sizeof(err->text) - used, ": %s", clause) < 0)
		err->text[used] = '\0';
}

void err_set(struct err *err, int code, const char *format, ...)
{
	va_list args;

	err->code = code;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	if (code)
		append_clause(err, strerror(code));
}

void err_prefix(struct err *err, const char *format, ...)
{
	struct err cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append_clause(err, cause.text);
}
