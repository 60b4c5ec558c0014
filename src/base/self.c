/* Finds hutch's own files. Neither PATH nor the working directory has a say. */
#include "base/self.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "config.h"

const char *self_program(struct arena *arena)
{
	return file_read_link(arena, AT_FDCWD, "/proc/self/exe");
}

static const char *find(struct arena *arena, const char *installed_dir, const char *name)
{
	const char *program = self_program(arena);

	if (!program)
		return NULL;

	const char *dir = path_parent(arena, program);
	/* In a build tree "../libexec" would be somebody else's folder. */
	if (access(path_join(arena, dir, "hutch-init"), F_OK) < 0)
		dir = path_normalise(arena, path_join(arena, dir, installed_dir));

	const char *path = path_join(arena, dir, name);
	return access(path, F_OK) == 0 ? path : NULL;
}

const char *self_helper(struct arena *arena, const char *name)
{
	return find(arena, HUTCH_HELPER_DIR, name);
}

const char *self_data(struct arena *arena, const char *name)
{
	return find(arena, HUTCH_DATA_DIR, name);
}
