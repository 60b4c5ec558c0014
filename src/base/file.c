/* Reads and writes files whose type, size and links a sandbox may have chosen. */
#include "base/file.h"

#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int file_open(int dir, const char *path, int flags)
{
	struct open_how how = {
		.flags = (unsigned)(flags | O_CLOEXEC),
		.mode = flags & O_CREAT ? 0600 : 0,
		.resolve = RESOLVE_NO_SYMLINKS,
	};

	return (int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof(how));
}

/* `expected` only saves copying: the file may turn out longer or shorter. */
static int read_to_end(struct arena *arena, int fd, size_t expected, size_t max_bytes,
		       struct bytes *out)
{
	size_t len = 0, cap = expected + 1;
	char *data = arena_alloc(arena, cap + 1);

	for (;;) {
		ssize_t got = read(fd, data + len, cap - len);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -1;
		if (got == 0)
			break;
		len += (size_t)got;
		if (len > max_bytes) {
			errno = EFBIG;
			return -1;
		}
		if (len == cap) {
			cap = cap * 2 + 1024;
			data = memcpy(arena_alloc(arena, cap + 1), data, len);
		}
	}
	*out = (struct bytes){ data, len };
	return 0;
}

int file_read_fd(struct arena *arena, int fd, size_t max_bytes, struct bytes *out)
{
	return read_to_end(arena, fd, 1024, max_bytes, out);
}

static int read_regular(struct arena *arena, int opened, size_t max_bytes, struct bytes *out)
{
	autoclose int fd = opened;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = S_ISDIR(st.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	if ((uint64_t)st.st_size > max_bytes) {
		errno = EFBIG;
		return -1;
	}
	return read_to_end(arena, fd, st.st_size ? (size_t)st.st_size : 256, max_bytes, out);
}

int file_read(struct arena *arena, int dir, const char *path, size_t max_bytes, struct bytes *out)
{
	return read_regular(arena, openat(dir, path, READ_FLAGS), max_bytes, out);
}

int file_read_untrusted(struct arena *arena, int dir, const char *path, size_t max_bytes,
			struct bytes *out)
{
	return read_regular(arena, file_open(dir, path, READ_FLAGS), max_bytes, out);
}

const char *file_read_link(struct arena *arena, int dir, const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, path, target, sizeof(target));

	return len < 0 ? NULL : arena_copy(arena, target, (size_t)len);
}

int file_write_all(int fd, const void *data, size_t len)
{
	for (const char *at = data; len;) {
		ssize_t done = write(fd, at, len);

		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0)
			return -1;
		at += done;
		len -= (size_t)done;
	}
	return 0;
}

int file_write_text(int dir, const char *path, const char *text)
{
	autoclose int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : file_write_all(fd, text, strlen(text));
}

const char *random_hex(struct arena *arena)
{
	unsigned long long number = 0;

	if (getrandom(&number, sizeof(number), 0) < 0)
		number = clock_us(CLOCK_REALTIME);
	return arena_printf(arena, "%012llx", number & 0xffffffffffff);
}

int file_replace(int dir, const char *name, const void *data, size_t len, mode_t mode)
{
	autoarena struct arena arena = { 0 };
	const char *temporary = arena_printf(&arena, ".hutch-%s", random_hex(&arena));
	autoclose int fd = openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return -1;
	if (file_write_all(fd, data, len) == 0 && renameat(dir, temporary, dir, name) == 0)
		return 0;

	int cause = errno;
	unlinkat(dir, temporary, 0);
	errno = cause;
	return -1;
}

const char *file_move_aside(struct arena *arena, int dir, const char *name, const char *suffix)
{
	const char *aside = arena_printf(arena, "%.200s.%s", name, suffix);
	struct stat st;

	/* Checked first, because not every filesystem has RENAME_NOREPLACE. */
	if (fstatat(dir, aside, &st, AT_SYMLINK_NOFOLLOW) == 0)
		aside = arena_printf(arena, "%.200s.%s.%s", name, random_hex(arena), suffix);
	return renameat(dir, name, dir, aside) == 0 ? aside : NULL;
}
