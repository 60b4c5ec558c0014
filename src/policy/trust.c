/* Keeps the trust record, a version line and then a hash a line, where no sandbox can write. */
#include "policy/trust.h"

#include "base/buf.h"
#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#define RECORD_NAME "trust"
#define RECORD_HEADER "hutch-trust 1\n"
#define RECORD_BYTES_MAX 65536

int trust_read(struct arena *arena, const char *dir, strings *hashes, struct err *err)
{
	const char *path = path_join(arena, dir, RECORD_NAME);
	struct bytes record;

	*hashes = (strings){ 0 };
	if (file_read_untrusted(arena, AT_FDCWD, path, RECORD_BYTES_MAX, &record) < 0)
		return errno == ENOENT ? 0 : fail(err, errno, "read %s", path);

	const char *lines = text_after(record.data, RECORD_HEADER);
	if (!lines)
		return fail(err, 0,
			    "%s is damaged or from another version of hutch; remove it and run "
			    "`hutch policy trust`",
			    path);
	*hashes = text_split(arena, lines, "\n");
	return 0;
}

int trust_add(struct arena *arena, const char *dir, const char *hash, struct err *err)
{
	autobuf struct buf record = { 0 };
	strings known, kept = { 0 };

	if (trust_read(arena, dir, &known, err) < 0)
		return -1;
	vec_each(other, &known)
		if (!text_equal(*other, hash))
			vec_push(arena, &kept, *other);
	vec_push(arena, &kept, hash);

	buf_add_text(&record, RECORD_HEADER);
	for (size_t i = kept.len > TRUST_HASHES_MAX ? kept.len - TRUST_HASHES_MAX : 0; i < kept.len;
	     i++)
		buf_printf(&record, "%s\n", kept.items[i]);

	autoclose int fd = dir_make(AT_FDCWD, dir);
	if (fd < 0 || file_replace(fd, RECORD_NAME, record.data, record.len, 0600) < 0)
		return fail(err, errno, "write %s/" RECORD_NAME, dir);
	return 0;
}

bool trust_recorded(struct arena *arena, const char *dir)
{
	return access(path_join(arena, dir, RECORD_NAME), F_OK) == 0;
}

int trust_forget(struct arena *arena, const char *dir, struct err *err)
{
	const char *path = path_join(arena, dir, RECORD_NAME);

	return unlink(path) < 0 && errno != ENOENT ? fail(err, errno, "remove %s", path) : 0;
}
