/* A build step: copies the manual's own source, putting the table of options at its marker. */
#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"
#include "policy/option.h"

#define MARKER "; The table of options goes here.\n"

static void print_escaped(const char *text)
{
	for (; *text; text++) {
		if (strchr("\\*_", *text))
			putchar('\\');
		putchar(*text);
	}
}

static void print_option(const struct policy_option *option)
{
	autoarena struct arena arena = { 0 };

	putchar('*');
	print_escaped(option_usage(&arena, option));
	fputs("*\n\t", stdout);
	print_escaped(option->summary);
	if (!text_ends_with(option->summary, "."))
		putchar('.');
	if (option->detail) {
		putchar(' ');
		print_escaped(option->detail);
	}
	if (option->traits & OPTION_REPEATS)
		fputs(" May be repeated.", stdout);
	if (!(option->traits & OPTION_KEY))
		fputs(" Not valid in a file.", stdout);
	fputs("\n\n", stdout);
}

int main(void)
{
	autofree char *line = NULL;
	size_t cap = 0;
	bool marked = false;

	while (getline(&line, &cap, stdin) > 0) {
		if (!text_equal(line, MARKER)) {
			fputs(line, stdout);
			continue;
		}
		marked = true;
		for (const struct policy_option *option = policy_options; option->name; option++)
			if (option->traits & OPTION_FLAG)
				print_option(option);
	}
	return marked && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
