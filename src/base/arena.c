/* A bump allocator over blocks from malloc. */
#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_BYTES 1
#else
#define BLOCK_BYTES 16000
#endif

struct arena_block {
	struct arena_block *next;
	size_t used, size;
	alignas(max_align_t) char bytes[];
};

static _Noreturn void out_of_memory(void)
{
	fputs("hutch: out of memory\n", stderr);
	_exit(125);
}

void *must_realloc(void *memory, size_t size)
{
	void *grown = realloc(memory, size ? size : 1);

	if (!grown)
		out_of_memory();
	return grown;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	const size_t align = alignof(max_align_t);
	struct arena_block *block = arena->blocks;

	if (size > SIZE_MAX / 2)
		out_of_memory();
	if (!block || block->used + size > block->size) {
		/* The gate has an arena for each connection, and most never need a second block. */
		size_t least = block ? BLOCK_BYTES : (BLOCK_BYTES + 15) / 16;
		size_t room = size > least ? size : least;

		block = must_realloc(NULL, sizeof(*block) + room);
		*block = (struct arena_block){ .next = arena->blocks, .size = room };
		arena->blocks = block;
	}
	void *memory = block->bytes + block->used;
	block->used += (size + align - 1) & ~(align - 1);
	return memset(memory, 0, size);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t len)
{
	char *copy = arena_alloc(arena, len + 1);

	if (len)
		memcpy(copy, bytes, len);
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char small[256];
	va_list args;

	va_start(args, format);
	int len = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (len < 0)
		out_of_memory();
	if ((size_t)len < sizeof(small))
		return arena_copy(arena, small, (size_t)len);

	char *text = arena_alloc(arena, (size_t)len + 1);
	va_start(args, format);
	vsnprintf(text, (size_t)len + 1, format, args);
	va_end(args);
	return text;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;

		free(arena->blocks);
		arena->blocks = next;
	}
}

/* Keeps one zeroed item spare, which is what terminates a list of strings. */
void *vec_reserve(struct arena *arena, void *items, size_t len, size_t *cap, size_t item_size)
{
	if (items && len + 1 < *cap)
		return items;
	*cap = len * 2 + 8;
	void *grown = arena_alloc(arena, *cap * item_size);
	if (items)
		memcpy(grown, items, len * item_size);
	return grown;
}

bool strings_contain(const strings *list, const char *text)
{
	vec_each(item, list)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

bool strings_add(struct arena *arena, strings *list, const char *text)
{
	if (strings_contain(list, text))
		return false;
	vec_push(arena, list, text);
	return true;
}

static int compare_strings(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(strings *list)
{
	if (list->len)
		qsort(list->items, list->len, sizeof(*list->items), compare_strings);
}

bool strings_sorted_contain(const strings *sorted, const char *text)
{
	return sorted->len &&
	       bsearch(&text, sorted->items, sorted->len, sizeof(text), compare_strings);
}
