/*
 * Memory that is freed all at once, and the lists that live in it. Allocation does not fail:
 * without memory the process ends with status 125, and a sandbox ends with its keeper.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena {
	struct arena_block *blocks;
};

void *must_realloc(void *memory, size_t size) __attribute__((returns_nonnull));

/* Zeroed memory. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* Copies `len` bytes, NULs included, and terminates the copy. */
char *arena_copy(struct arena *arena, const void *bytes, size_t len)
	__attribute__((returns_nonnull));
char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...)
	__attribute__((format(printf, 2, 3), returns_nonnull));
void arena_free(struct arena *arena);

#define autoarena __attribute__((cleanup(arena_free)))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define array_each(item, array) \
	for (__typeof__(&(array)[0]) item = (array); (item) < (array) + ARRAY_LEN(array); (item)++)

/* A growing list; zeroed, it is empty. Pushing may move the items. */
#define VEC(type)            \
	struct {             \
		type *items; \
		size_t len;  \
		size_t cap;  \
	}

void *vec_reserve(struct arena *arena, void *items, size_t len, size_t *cap, size_t item_size)
	__attribute__((returns_nonnull));

#define vec_push(arena, vec, ...)                                                        \
	do {                                                                             \
		(vec)->items = vec_reserve(arena, (vec)->items, (vec)->len, &(vec)->cap, \
					   sizeof(__typeof__((vec)->items[0])));         \
		(vec)->items[(vec)->len] = (__VA_ARGS__);                                \
		(vec)->len++;                                                            \
	} while (0)

#define vec_each(item, vec)                                    \
	for (__typeof__((vec)->items[0]) *item = (vec)->items; \
	     (vec)->len && (item) < (vec)->items + (vec)->len; (item)++)

/* Strings. Unless the list is empty a NULL follows the last, so `items` can go to exec. */
typedef VEC(const char *) strings;

bool strings_contain(const strings *list, const char *text);
/* Adds `text` unless it is there already, and tells whether it did. */
bool strings_add(struct arena *arena, strings *list, const char *text);
void strings_sort(strings *list);
bool strings_sorted_contain(const strings *sorted, const char *text);
