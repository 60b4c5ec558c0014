/* Reads the account files from an image's layers, which are untrusted. */
#include "image/intake/accounts.h"

#include "base/scope.h"
#include "image/record.h"

static int64_t print_job(const struct layers *layers, const void *path, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct bytes text;
	struct node node;

	if (merged_resolve(layers, path, &node) < 0)
		return errno == ELOOP ? 0 : fail(err, errno, "cannot find it");
	if (!S_ISREG(node.stat.st_mode))
		return 0;
	if ((uint64_t)node.stat.st_size > IMAGE_ACCOUNTS_MAX_BYTES)
		return fail(err, 0, "it is larger than the limit of %zu MiB",
			    IMAGE_ACCOUNTS_MAX_BYTES >> 20);
	if (file_read_untrusted(&arena, layers->roots[node.layer], node.path,
				IMAGE_ACCOUNTS_MAX_BYTES, &text) < 0 ||
	    file_write_all(STDOUT_FILENO, text.data, text.len) < 0)
		return fail(err, errno, "cannot read it");
	return 0;
}

static int read_one(struct arena *arena, const struct reach *reach, const char *path,
		    const char **text, struct err *err)
{
	struct child child = { .job = print_job, .argument = path, .reach = *reach };
	struct bytes content;

	if (child_read(arena, &child, -1, IMAGE_ACCOUNTS_MAX_BYTES, &content, err) < 0)
		return fail_context(err, "the image's %s", path);
	*text = content.data;
	return 0;
}

int accounts_read(struct arena *arena, const struct reach *reach, struct image *image,
		  struct err *err)
{
	if (read_one(arena, reach, "/etc/passwd", &image->passwd, err) < 0)
		return -1;
	return read_one(arena, reach, "/etc/group", &image->group, err);
}
