/* The names may be a sandbox's, on a filesystem that finds a file under other spellings too. */
#include "base/listing.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"

#define each_entry(entry, listing)                                            \
	for (const struct dirent64 *entry = (const void *)(listing)->entries; \
	     (const char *)(entry) < (listing)->entries + (listing)->len;     \
	     (entry) = (const void *)((const char *)(entry) + (entry)->d_reclen))

/* Folding the case of other letters can give an ASCII one. */
static bool is_ascii(const char *name)
{
	while (*name && !(*name & 0x80))
		name++;
	return !*name;
}

void listing_take(const char *dir, struct listing *listing)
{
	autoclose int fd = dir ? file_open(AT_FDCWD, dir, O_RDONLY | O_DIRECTORY) : -1;
	ssize_t len = fd < 0 ? -1 : getdents64(fd, listing->entries, sizeof(listing->entries));
	struct dirent64 more;

	listing->dir = NULL;
	if (len < 0 || getdents64(fd, &more, sizeof(more)) != 0)
		return;
	listing->len = (size_t)len;
	each_entry(entry, listing)
		if (!is_ascii(entry->d_name))
			return;
	listing->dir = dir;
}

bool listing_lacks(const struct listing *listing, const char *path)
{
	const char *below = listing->dir ? path_below(listing->dir, path) : NULL;
	size_t len = below ? strcspn(below, "/") : 0;

	if (!len || !is_ascii(below))
		return false;
	each_entry(entry, listing)
		if (strncasecmp(entry->d_name, below, len) == 0 && !entry->d_name[len])
			return false;
	return true;
}
