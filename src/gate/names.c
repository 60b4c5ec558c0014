/*
 * The sandbox may look up any number of names, so each pool is a ring. Denied names have their own,
 * and cannot push out allowed ones; a name that was connected to is passed over once.
 */
#include "gate/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "wire/link.h"

struct named {
	const char *name;
	uint32_t index;
	bool used;
	char text[];
};

struct pool {
	uint32_t first, size, next;
	void *by_name; /* a balanced tree, as the sandbox could aim names at a hash */
	struct named **by_index;
};

struct names {
	struct pool denied, allowed;
};

static struct pool make_pool(uint32_t first, uint32_t size)
{
	struct pool pool = { first, size, .by_index = calloc(size, sizeof(struct named *)) };

	if (!pool.by_index)
		abort();
	return pool;
}

struct names *names_new(void)
{
	struct names *names = must_realloc(NULL, sizeof(*names));

	*names = (struct names){ make_pool(LINK_DENIED_POOL, LINK_DENIED_POOL_SIZE),
				 make_pool(LINK_ALLOWED_POOL, LINK_ALLOWED_POOL_SIZE) };
	return names;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct named *)left)->name, ((const struct named *)right)->name);
}

static uint32_t free_index(struct pool *pool)
{
	for (;;) {
		uint32_t index = pool->next++ % pool->size;
		struct named *old = pool->by_index[index];

		if (old && old->used) {
			old->used = false;
			continue;
		}
		if (old)
			tdelete(old, &pool->by_name, compare_names);
		free(old);
		return index;
	}
}

static struct named *add(struct pool *pool, const char *name)
{
	size_t size = strlen(name) + 1;
	struct named *entry = must_realloc(NULL, sizeof(*entry) + size);

	*entry = (struct named){ .name = entry->text, .index = free_index(pool) };
	memcpy(entry->text, name, size);
	pool->by_index[entry->index] = entry;
	if (!tsearch(entry, &pool->by_name, compare_names))
		abort();
	return entry;
}

bool names_assign(struct names *names, const char *name, bool allowed, struct address *address)
{
	struct pool *pool = allowed ? &names->allowed : &names->denied;
	struct named **known =
		tfind(&(struct named){ .name = name }, &pool->by_name, compare_names);
	uint32_t number = htonl(pool->first + (known ? *known : add(pool, name))->index);

	*address = (struct address){ .bytes = { [10] = 0xff, 0xff } };
	memcpy(address->bytes + 12, &number, sizeof(number));
	return !known;
}

const char *names_find(struct names *names, const struct address *address)
{
	const struct pool *pools[] = { &names->allowed, &names->denied };
	uint32_t number;

	memcpy(&number, address->bytes + 12, sizeof(number));
	array_each(pool, pools) {
		uint32_t index = ntohl(number) - (*pool)->first;

		if (address_is_v4(address) && index < (*pool)->size && (*pool)->by_index[index]) {
			(*pool)->by_index[index]->used = true;
			return (*pool)->by_index[index]->name;
		}
	}
	return NULL;
}
