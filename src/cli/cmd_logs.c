/* hutch logs: prints an audit trail. Its text may be a sandbox's, so all of it is escaped. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/names.h"
#include "cli/say.h"
#include "sandbox/event_json.h"
#include "sandbox/record.h"
#include "sandbox/trail.h"

#define FOLLOW_POLL_MS 50

static int print_help(void)
{
	printf("Usage: hutch logs [NAME] [-f] [--json]\n"
	       "\n"
	       "Prints a sandbox's audit trail: its connections and requests, allowed or not.\n"
	       "Without NAME, or with `.`, that is this workspace's newest sandbox, also one\n"
	       "that has ended.\n"
	       "\n"
	       "  -f, --follow  Go on printing until the sandbox ends\n"
	       "      --json    Print each event as a line of JSON\n"
	       "\n"
	       "A trail holds at most %zu MiB. Of older events only the denials and failures\n"
	       "are left, with their counts. A named sandbox's trail lasts until `hutch rm`; of\n"
	       "the others, the last %d are kept.\n"
	       "\n"
	       "Examples:\n"
	       "  hutch logs -f\n"
	       "  hutch logs build --json | jq -r 'select(.outcome == \"allowed\").host'\n",
	       2 * TRAIL_PART_MAX_BYTES >> 20, TRAILS_MAX);
	return 0;
}

static void print_entry(struct arena *arena, struct trail_entry *entry, bool json)
{
	const struct egress_event *event = &entry->line.last;
	autobuf struct buf line = { 0 };

	entry->line.flag = digest_flag(arena, event);
	if (json) {
		json_add_line(&line, explain_json(arena, &entry->line, entry->carried));
		fputs(line.data, stdout);
		return;
	}
	buf_printf(&line, "%s  %s%s", explain_time(arena, event->time_ms),
		   entry->carried ? "earlier: " : "", explain_line(arena, &entry->line));
	if (*event->program)
		buf_printf(&line, "  [%s]", event->program);
	puts(text_escape(arena, line.data));
}

static int print_news(struct trail_reader *reader, bool json, struct err *err)
{
	while (!ferror(stdout)) {
		autoarena struct arena arena = { 0 };
		struct trail_entry entry;
		int got = trail_next(&arena, reader, &entry, err);

		if (got <= 0)
			return got;
		print_entry(&arena, &entry, json);
	}
	return 0;
}

/* Waits a moment. False once nobody reads us, as after `| grep -m1`. */
static bool pause_for_more(void)
{
	return fflush(stdout) == 0 && !ferror(stdout) &&
	       poll(&(struct pollfd){ .fd = fileno(stdout) }, 1, FOLLOW_POLL_MS) <= 0;
}

static int print_trail(const struct context *context, const struct named *sandbox,
		       const struct arguments *arguments, struct err *err)
{
	autotrail struct trail_reader reader =
		trail_reader(trail_path(context->arena, &context->host, sandbox->name));
	bool more;

	do {
		/* Asked first: a keeper has written all before it lets go of its record. */
		more = arguments->follow && sandbox->record >= 0 && record_is_live(sandbox->record);
		if (print_news(&reader, arguments->json, err) < 0)
			return -1;
	} while (more && pause_for_more());
	return 0;
}

static void say_choice(struct arena *arena, const struct named *sandbox)
{
	const char *chosen = name_describe(arena, sandbox);

	say("the trail of %s", chosen);
	vec_each(other, &sandbox->running)
		if (!text_equal(*other, chosen))
			say("also here: %s", *other);
}

int cmd_logs(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();

	const char *name = arguments_optional_name(&arguments, &err);
	if (!name)
		return arguments_refuse(context, &err);
	if (name_resolve(context, name, CHOOSE_NEWEST, &sandbox, &err) <= 0)
		return arguments_failed(&arguments, &err);
	if (text_equal(name, NAME_HERE) && isatty(STDERR_FILENO))
		say_choice(context->arena, &sandbox);
	return print_trail(context, &sandbox, &arguments, &err) < 0
		       ? arguments_failed(&arguments, &err)
		       : 0;
}
