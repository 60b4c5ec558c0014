/* Tells of a transfer. A sandbox chooses the names in it, and how many there are. */
#include "cli/transfer_watch.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "image/size.h"
#include "sandbox/event_json.h"

#define REMARKS_SHOWN 20
#define PATH_SHOWN_BYTES 600
#define FIRST_DRAW_MS 500
#define TICK_US 100000
#define BAR_MIN_BYTES ((uint64_t)8 << 20)

static const struct {
	const char *text;
	bool is_left_out, is_missed;
} remarks[] = {
	[REMARK_SPECIAL] = { "it is a socket, FIFO or device", true, false },
	[REMARK_UNREADABLE] = { "there is no permission to read it", true, true },
	[REMARK_LINK] = { "it is a link that could lead out of the destination", true, true },
	[REMARK_GIT_KEPT] = { "a download does not change a repository that is there; `git fetch` "
			      "brings commits",
			      true, false },
	[REMARK_GIT_MADE] = { "the sandbox wrote its hooks and settings, which git here will obey",
			      false, false },
	[REMARK_HIDDEN] = { "the sandbox's --hide covers it", true, false },
};

static const char *counted(struct arena *arena, uint64_t count, const char *noun)
{
	return arena_printf(arena, "%" PRIu64 " %s%s", count, noun, text_plural(count));
}

static void draw(struct watch *watch)
{
	autoarena struct arena arena = { 0 };
	const struct transfer *transfer = &watch->transfer;
	uint64_t left = transfer->tape.left_bytes;
	struct progress_bar bar = { .label = counted(&arena, transfer->files, "file"),
				    .stage = "copying",
				    .done_bytes = transfer->bytes - left };

	/* Nobody has counted the whole, but a large file's end is known. */
	if (left && transfer->file_bytes >= BAR_MIN_BYTES)
		bar.total_bytes = transfer->bytes;
	if (bar.done_bytes > bar.total_bytes)
		bar.total_bytes = 0;
	progress_draw(&watch->progress, &bar, 1);
}

static int tick(void *context, struct err *err)
{
	struct watch *watch = context;
	struct pollfd interrupt = { .fd = watch->interrupt, .events = POLLIN };

	if (watch->interrupt >= 0 && poll(&interrupt, 1, 0) > 0)
		return fail(err, 0, "interrupted");
	if (progress_is_due(&watch->progress))
		draw(watch);
	return 0;
}

static void remark(void *context, enum remark kind, const char *path)
{
	struct watch *watch = context;

	watch->left_out += remarks[kind].is_left_out;
	watch->missed += remarks[kind].is_missed;
	/* No flood of other remarks hides the first warning. */
	if (watch->shown >= REMARKS_SHOWN && (kind != REMARK_GIT_MADE || watch->has_warned)) {
		watch->unshown++;
		return;
	}
	watch->shown++;
	watch->has_warned |= kind == REMARK_GIT_MADE;
	path = arena_strdup(watch->arena, text_shorten(watch->arena, path, PATH_SHOWN_BYTES));
	if (remarks[kind].is_left_out)
		vec_push(watch->arena, &watch->left_out_paths, path);
	progress_erase(&watch->progress);
	say("%s%s: %s", remarks[kind].is_left_out ? "left out " : "", path, remarks[kind].text);
}

void watch_begin(struct watch *watch, struct arena *arena, const struct arguments *arguments,
		 int stream)
{
	struct timeval patience = { .tv_usec = TICK_US };

	*watch = (struct watch){
		.transfer = { .tape = { .fd = stream, .tick = tick, .context = watch },
			      .remark = remark },
		.progress = progress_open(arguments->quiet),
		.arguments = arguments,
		.arena = arena,
		.interrupt = -1,
	};
	watch->progress.next_draw_ms = clock_now_ms() + FIRST_DRAW_MS;
	setsockopt(stream, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(stream, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

void watch_end(struct watch *watch)
{
	progress_erase(&watch->progress);
	tape_free(&watch->transfer.tape);
}

int watch_sum_up(const struct watch *watch, const char *verb, size_t ignored)
{
	const struct transfer *transfer = &watch->transfer;
	struct arena *arena = watch->arena;

	if (watch->unshown)
		say("and %zu more, not shown", watch->unshown);
	if (watch->arguments->json)
		say_json(json_pack(
			"{s:I,s:I,s:I,s:I,s:I,s:I,s:o}", "files", (json_int_t)transfer->files,
			"directories", (json_int_t)transfer->directories, "links",
			(json_int_t)transfer->links, "bytes", (json_int_t)transfer->bytes,
			"ignored", (json_int_t)ignored, "left_out", (json_int_t)watch->left_out,
			"left_out_paths", json_from_strings(&watch->left_out_paths)));
	else if (!watch->arguments->quiet)
		say("%s %s, %s%s", verb, counted(arena, transfer->files + transfer->links, "file"),
		    size_text(arena, transfer->bytes),
		    ignored ? arena_printf(arena, "; %zu ignored, which --all would send", ignored)
			    : "");
	return watch->missed ? STATUS_FAILED : 0;
}
