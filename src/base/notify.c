/*
 * Watches directories with dnotify. inotify would name the file, but closing it waits out a grace
 * period that is longer than a whole launch, and a user has only 128 instances.
 */
#include "base/notify.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"

#define FIRST_LOOK_MS 10 /* most short commands are over by then */
#define IDLE_LOOK_MS 1000
#define BLIND_LOOK_MS 50
#define REST_FACTOR 50 /* looking takes at most this fraction of one CPU */

void notify_start(struct notify *notify)
{
	notify->due_ms = clock_now_ms() + FIRST_LOOK_MS;
}

void notify_signalled(struct notify *notify)
{
	notify->due_ms = clock_earlier(notify->due_ms, notify->not_before_ms);
}

static void forget_watches(struct notify *notify)
{
	vec_each(dir, &notify->dirs)
		close(*dir);
	arena_free(&notify->arena);
	*notify = (struct notify){ 0 };
}

bool notify_begin(struct notify *notify)
{
	if (clock_wait_ms(notify->due_ms) != 0)
		return false;
	forget_watches(notify);
	notify->began_us = clock_us(CLOCK_PROCESS_CPUTIME_ID);
	return true;
}

void notify_watch(struct notify *notify, int dir, const char *path, bool contents_too)
{
	int events = DN_CREATE | DN_DELETE | (contents_too ? DN_MODIFY | DN_ATTRIB : 0);
	autoclose int fd = file_open(dir, path, O_RDONLY | O_DIRECTORY);

	if (fd >= 0 && fcntl(fd, F_NOTIFY, events) == 0)
		vec_push(&notify->arena, &notify->dirs, move_fd(&fd));
	else if (errno != ENOENT)
		notify->blind = true;
}

void notify_end(struct notify *notify)
{
	uint64_t spent_us = clock_us(CLOCK_PROCESS_CPUTIME_ID) - notify->began_us;
	uint64_t rest_ms = spent_us * REST_FACTOR / 1000, now_ms = clock_now_ms();

	notify->not_before_ms = now_ms + (rest_ms < IDLE_LOOK_MS ? rest_ms : IDLE_LOOK_MS);
	notify->due_ms =
		notify->blind ? notify->not_before_ms + BLIND_LOOK_MS : now_ms + IDLE_LOOK_MS;
}
