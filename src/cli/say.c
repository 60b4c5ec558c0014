/* Prints for people and for programs. Any text may come from a sandbox, so all is escaped. */
#include "cli/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"
#include "sandbox/event_json.h"

/* While a terminal is relayed it is raw, and a newline alone does not return the carriage. */
static const char *line_end(void)
{
	struct termios modes;

	return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST) ? "\r\n" : "\n";
}

void say(const char *format, ...)
{
	autoarena struct arena arena = { 0 };
	char line[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "hutch: %s%s", text_escape(&arena, line), line_end());
}

json_t *say_json_text(const char *text)
{
	return text ? json_from_bytes(text) : json_null();
}

void say_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(value);
}
