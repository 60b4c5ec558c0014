/* hutch upload and hutch download: the host's end. Nothing that the sandbox sends is trusted. */

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/names.h"
#include "cli/say.h"
#include "cli/transfer_watch.h"
#include "driver/remote/note.h"
#include "image/interrupt.h"
#include "plan/hidden.h"
#include "plan/program.h"
#include "sandbox/definition.h"
#include "sandbox/service.h"
#include "transfer/selection.h"

#define COMMON_OPTIONS                              \
	"  --json       Print the counts as JSON\n" \
	"  -q, --quiet  Show no progress and no summary\n"

struct job {
	const struct context *context;
	struct arguments arguments;
	const char *name, *root;
	const char *from, *to; /* the second may be NULL */
	struct watch watch;
	size_t ignored;
};

struct direction {
	const char *done, *operands, *help;
	int (*run)(struct job *job, struct err *err);
};

/* A sandbox may have put a link where the user expects a directory, to what it cannot reach. */
static const char *resolve_local(const struct context *context, const char *path, struct err *err)
{
	struct resolved found;

	if (path_resolve(context->arena, path_join(context->arena, context->host.cwd, path),
			 &found) < 0) {
		err_set(err, errno, "%.1000s", path);
		return NULL;
	}
	if (!S_ISDIR(found.stat.st_mode)) {
		err_set(err, ENOTDIR, "%.1000s", path);
		return NULL;
	}

	const char *doubt = program_link_doubt(context->arena, &context->host, &found);
	if (doubt) {
		err_set(err, 0,
			"%.300s goes through a link, and %.600s; if you mean %.600s, name that",
			path, doubt, found.path);
		return NULL;
	}
	return found.path;
}

static int open_local(const void *context, const char *path, struct err *err)
{
	const char *real = resolve_local(context, path, err);

	if (!real)
		return -1;

	int dir = file_open(AT_FDCWD, real, O_PATH | O_DIRECTORY);
	return dir < 0 ? fail(err, errno, "%.1000s", path) : dir;
}

/* Where the other end gave up, its reason is the better one. */
static int conclude(struct job *job, struct service *service, int result, struct err *err)
{
	struct err theirs;

	watch_end(&job->watch);
	if (result < 0 && !job->watch.transfer.tape.broken)
		return -1;
	if (service_finish(service, &theirs) < 0)
		return fail(err, 0, "in %s: %s", job->name, theirs.text);
	return result;
}

static int fail_emptied(const struct job *job, struct err *err)
{
	return fail(err, 0,
		    "no file was uploaded, since git ignores all of %.1000s; --all sends it",
		    job->from);
}

static int send_source(struct job *job, const struct source *source, struct filter *filter,
		       struct err *err)
{
	struct arena *arena = job->context->arena;
	autoservice struct service service = SERVICE_OF(&job->context->host, job->name);
	const char *words[] = { SERVICE_UPLOAD, place_name(arena, job->from), job->to ?: ".",
				NULL };

	if (service_open(&service, words, err) < 0)
		return -1;
	signal(SIGPIPE, SIG_IGN);
	watch_begin(&job->watch, arena, &job->arguments, service.stream);
	return conclude(job, &service, transfer_send(&job->watch.transfer, source, filter, err),
			err);
}

/* Whoever wrote `--hide .env` may take it for a name, which it is not. */
static void warn_if_elsewhere(const struct job *job, const struct definition *definition,
			      const char *path)
{
	const char *home = definition->root ?: definition->cwd;

	if (path_below(home, path) || path_below(path, home))
		return;
	vec_each(asked, &definition->policy.hide) {
		if (strchr("/~", asked->text[0]))
			continue;
		say("%s: %s is meant from where %s was created, in %s, and %s lies outside that",
		    asked->origin, asked->text, job->name, home, path);
		return;
	}
}

/* A pod or a machine has nothing to mask: an upload is how a file of the host's gets there. */
static int find_hidden(const struct job *job, const char *path, strings *hidden, struct err *err)
{
	struct arena *arena = job->context->arena;
	struct host host = job->context->host;
	struct definition definition;

	if (!remote_note_is_started(definition_dir(arena, &host, job->name)))
		return 0;
	if (definition_load(arena, &host, job->name, &definition, err) < 0)
		return -1;
	host.cwd = definition.cwd;
	warn_if_elsewhere(job, &definition, path);
	return hidden_below(
		arena,
		&(struct plan_request){ .host = &host,
					.workspace = &(struct workspace){ .root = definition.root },
					.policy = &definition.policy },
		path, hidden, err);
}

static int upload(struct job *job, struct err *err)
{
	const struct context *context = job->context;
	struct opener opener = { open_local, context };
	autoselection struct selection selection = { 0 };
	struct source source;

	if (place_source(context->arena, &opener, job->from, &source, err) < 0)
		return -1;

	autoclose int dir = source.dir;
	const char *parent = resolve_local(context, source.dir_path, err);
	if (!parent)
		return -1;

	const char *path =
		path_normalise(context->arena, path_join(context->arena, parent, source.entry));
	if (find_hidden(job, path, &source.hidden, err) < 0)
		return -1;
	if (job->arguments.all)
		return send_source(job, &source, NULL, err);

	int admitted = selection_open(&selection, context->host.home, path, err);
	if (admitted < 0 || (admitted && send_source(job, &source, &selection.filter, err) < 0))
		return -1;
	job->ignored = selection.ignored;
	return selection.ignored && !selection.chosen ? fail_emptied(job, err) : 0;
}

static int download(struct job *job, struct err *err)
{
	struct arena *arena = job->context->arena;
	autoservice struct service service = SERVICE_OF(&job->context->host, job->name);
	const char *words[] = { SERVICE_DOWNLOAD, job->root, job->from, NULL };
	struct opener opener = { open_local, job->context };
	struct destination destination;
	struct interrupt interrupt;

	if (place_destination(arena, &opener, job->to ?: ".", &destination, err) < 0)
		return -1;

	autoclose int dir = destination.dir;
	struct order order = { place_name(arena, job->from), &destination, .guards_host = true };
	if (service_open(&service, words, err) < 0 || interrupt_hold(&interrupt, err) < 0)
		return -1;
	signal(SIGXFSZ, SIG_IGN);
	watch_begin(&job->watch, arena, &job->arguments, service.stream);
	job->watch.interrupt = interrupt.fd;

	int result = transfer_receive(&job->watch.transfer, &order, err);
	progress_erase(&job->watch.progress);
	interrupt_release(&interrupt);
	return conclude(job, &service, result, err);
}

static int read_operands(struct job *job, const struct direction *direction, struct err *err)
{
	const strings *operands = &job->arguments.operands;

	if (operands->len < 2 || operands->len > 3)
		return fail(err, 0, "expected %s", direction->operands);
	job->name = operands->items[0];
	job->from = operands->items[1];
	job->to = operands->items[2];
	if (!*job->from || (job->to && !*job->to))
		return fail(err, 0, "a path is empty; write `.` for the directory itself");
	return name_check(job->name, err);
}

static int copy(const struct context *context, char **args, const struct direction *direction)
{
	struct job job = { .context = context };
	autonamed struct named found = NAMED_NONE;
	struct err err;

	if (arguments_read(context, args, &job.arguments, &err) < 0 ||
	    (!job.arguments.help && read_operands(&job, direction, &err) < 0))
		return arguments_refuse(context, &err);
	if (job.arguments.help) {
		printf("Usage: hutch %s [OPTIONS] %s\n\n%s", context->command->name,
		       direction->operands, direction->help);
		return 0;
	}
	if (name_resolve(context, job.name, CHOOSE_LASTING_RUNNING, &found, &err) <= 0)
		return arguments_failed(&job.arguments, &err);
	job.name = found.name;
	job.root = service_find_root(context->arena, &context->host, job.name, &err);
	if (!job.root || direction->run(&job, &err) < 0)
		return arguments_failed(&job.arguments, &err);
	return watch_sum_up(&job.watch, direction->done, job.ignored);
}

int cmd_upload(const struct context *context, char **args)
{
	static const struct direction up = {
		"uploaded",
		"NAME LOCAL [DEST]",
		"Copies LOCAL into a running sandbox, as `cp -r` would, without what git ignores.\n"
		"DEST starts at the workspace root, and is that root by default. What --hide\n"
		"covers is left out for a pod or a virtual machine, and is sent to any other\n"
		"sandbox.\n\nOptions:\n"
		"  --all        Send what git ignores too\n" COMMON_OPTIONS "\nExamples:\n"
		"  hutch upload box .             This directory's content, into the root\n"
		"  hutch upload box --all dist    The directory dist, though git ignores it\n",
		upload,
	};

	return copy(context, args, &up);
}

int cmd_download(const struct context *context, char **args)
{
	static const struct direction down = {
		"downloaded",
		"NAME PATH [LOCAL]",
		"Copies PATH out of a running sandbox's workspace root, as `cp -r` would, to\n"
		"LOCAL or the current directory. Links that lead out of the copy are left out,\n"
		"and a .git that is there already is not changed.\n"
		"\n"
		"Options:\n" COMMON_OPTIONS "\nExamples:\n"
		"  hutch download box report.pdf ~/Documents\n"
		"  hutch download box . ~/result    The whole workspace, as a new directory\n",
		download,
	};

	return copy(context, args, &down);
}
