/* A sparse file with ext4 in it. The guest writes it, so after mke2fs the host reads none of it. */
#include "driver/vm/disk.h"

#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/scope.h"
#include "plan/program.h"

#define DISK "disk"
#define DRAFT "disk.new"
#define CLAIM_PAUSE_US 10000

/* Many users have no sbin on their PATH. */
const char *vm_disk_find_formatter(struct arena *arena, const struct host *host, struct err *err)
{
	static const char *const usual[] = { "/usr/sbin/mke2fs", "/sbin/mke2fs" };
	const char *found = program_find(arena, host, "mke2fs");

	array_each(path, usual)
		if (!found && program_is_trusted(host, *path))
			found = *path;
	if (!found)
		err_set(err, 0, "a virtual machine's disk is made by mke2fs; install e2fsprogs");
	return found;
}

bool vm_disk_exists(const char *dir)
{
	autoarena struct arena arena = { 0 };

	return access(path_join(&arena, dir, DISK), F_OK) == 0 || errno != ENOENT;
}

/* A hole reads as zeros, so the tables and the journal need not be written. */
static int format(struct arena *arena, const struct host *host, const char *formatter,
		  const char *path, uint64_t bytes, struct err *err)
{
	/* clang-format off */
	const char *const argv[] = {
		formatter, "-q", "-F", "-t", "ext4", "-b", "4096", "-i", "8192", "-I", "256", "-m", "0",
		"-O", "sparse_super2,^resize_inode",
		"-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard", path, NULL,
	};
	/* clang-format on */
	struct program_call call = { .argv = argv, .env = program_environment(arena, host) };
	autoclose int fd = file_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC);

	if (fd < 0 || ftruncate(fd, (off_t)bytes) < 0)
		return fail(err, errno, "cannot size it");
	return program_run(arena, &call, NULL, err) ? -1 : 0;
}

int vm_disk_make(const struct host *host, const char *formatter, const char *dir, uint64_t bytes,
		 struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *draft = path_join(&arena, dir, DRAFT);

	if (format(&arena, host, formatter, draft, bytes, err) < 0) {
		unlink(draft);
		return fail_context(err, "make the machine's disk in %s", dir);
	}
	if (rename(draft, path_join(&arena, dir, DISK)) < 0)
		return fail(err, errno, "make the machine's disk in %s", dir);
	return 0;
}

int vm_disk_claim(const char *dir, unsigned wait_s, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *path = path_join(&arena, dir, DISK);
	uint64_t deadline_ms = clock_now_ms() + (uint64_t)wait_s * 1000;
	autoclose int fd = file_open(AT_FDCWD, path, O_RDWR);

	if (fd < 0)
		return fail(err, errno, "open %s", path);
	while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return fail(err, errno, "lock %s", path);
		if (!clock_wait_ms(deadline_ms))
			return fail(
				err, 0,
				"a virtual machine still has %s after %u s; `fuser` on that file "
				"shows its process",
				path, wait_s);
		usleep(CLAIM_PAUSE_US);
	}
	return move_fd(&fd);
}
