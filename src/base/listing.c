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

static bool is_ascii(const char *name)
{
	while (*name && !(*name & 0x80))
		name++;
	return !*name;
}

/* Folding the case of another letter can give an ASCII one. */
static bool may_spell(const char *entry, const char *name, size_t len)
{
	size_t same = 0;

	while (same < len && (entry[same] | 0x20) == (name[same] | 0x20) && entry[same])
		same++;
	return entry[same] & 0x80 || (same == len && !entry[same]);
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
	listing->dir = dir;
}

bool listing_lacks(const struct listing *listing, const char *path)
{
	const char *below = listing->dir ? path_below(listing->dir, path) : NULL;
	size_t len = below ? strcspn(below, "/") : 0;

	if (!len || !is_ascii(below))
		return false;
	each_entry(entry, listing)
		if (may_spell(entry->d_name, below, len))
			return false;
	return true;
}
