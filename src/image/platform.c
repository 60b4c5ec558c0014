/* Chooses among the entries of an index, which are untrusted, the image for one platform. */
#include "image/manifest.h"

#include "base/buf.h"
#include "base/text.h"

/* Bounds the work that nested indexes can cause, in depth and in breadth. */
#define MAX_READS 16
#define MAX_LISTED 32

struct search {
	struct arena *arena;
	const struct manifest_source *source;
	const struct platform *wanted;
	unsigned reads;
	strings others; /* the platforms that were passed over */
};

struct platform platform_of_machine(void)
{
#if defined(__x86_64__)
	bool v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
	bool v3 = v2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
		  __builtin_cpu_supports("fma");

	return (struct platform){ "linux", "amd64", v3 ? "v3" : v2 ? "v2" : "v1" };
#elif defined(__aarch64__)
	return (struct platform){ "linux", "arm64", "v8" };
#elif defined(__arm__)
	return (struct platform){ "linux", "arm", __ARM_ARCH >= 7 ? "v7" : "v6" };
#elif defined(__i386__)
	return (struct platform){ "linux", "386", "" };
#elif defined(__powerpc64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	return (struct platform){ "linux", "ppc64le", "" };
#elif defined(__riscv) && __riscv_xlen == 64
	return (struct platform){ "linux", "riscv64", "" };
#elif defined(__s390x__)
	return (struct platform){ "linux", "s390x", "" };
#elif defined(__loongarch64)
	return (struct platform){ "linux", "loong64", "" };
#else
#error "name this architecture as images do"
#endif
}

/* 7 for "v7", 0 for none or a baseline, and -1 for one that not every such machine runs. */
static int level_of(const char *variant)
{
	if (!*variant || text_equal(variant, "v8.0") || text_equal(variant, "power8") ||
	    text_equal(variant, "rva20u64"))
		return 0;
	if (variant[0] == 'v' && variant[1] >= '1' && variant[1] <= '9' && !variant[2])
		return variant[1] - '0';
	return -1;
}

enum {
	FIT_NONE,
	FIT_UNSTATED,
	FIT_LEVEL_0,
	FIT_BEST = FIT_LEVEL_0 + 9
};

/* A machine runs the variants up to its own, and the newest of those best. */
static int fit_of(const struct platform *offered, const struct platform *wanted)
{
	int level = level_of(offered->variant);

	if (!*offered->os && !*offered->architecture)
		return FIT_UNSTATED;
	if (!text_equal(offered->os, wanted->os) ||
	    !text_equal(offered->architecture, wanted->architecture) || level < 0 ||
	    (level && level > level_of(wanted->variant)))
		return FIT_NONE;
	return FIT_LEVEL_0 + level;
}

static void note_other(struct search *search, const struct platform *platform)
{
	const char *text = arena_printf(search->arena, "%.16s/%.16s%s%.16s", platform->os,
					platform->architecture, *platform->variant ? "/" : "",
					platform->variant);

	if (search->others.len < MAX_LISTED)
		strings_add(search->arena, &search->others, text_escape(search->arena, text));
}

static int read_entry(struct search *search, const struct descriptor *entry,
		      struct manifest *manifest, struct err *err)
{
	struct bytes text;

	if (++search->reads > MAX_READS)
		return fail(err, 0, "the image has more than %d nested indexes", MAX_READS);
	if (entry->size > MANIFEST_MAX_BYTES)
		return fail(err, 0, "the manifest %s is larger than %zu MiB", entry->digest,
			    MANIFEST_MAX_BYTES >> 20);
	if (search->source->read(search->source->context, entry, &text, err) < 0)
		return -1;
	if (descriptor_verify(search->arena, entry, text, err) < 0)
		return fail_context(err, "a manifest of the index");
	return manifest_parse(search->arena, text, manifest, err);
}

/* Gives 1 and the image, or 0 where there is none below `from`. MAX_READS bounds the recursion. */
static int find_image(struct search *search, const struct manifest *from, struct manifest *image,
		      struct err *err)
{
	if (!from->is_index) {
		*image = *from;
		return 1;
	}
	for (int fit = FIT_BEST; fit >= FIT_NONE; fit--) {
		vec_each(entry, &from->entries) {
			struct manifest next;

			if (fit_of(&entry->platform, search->wanted) != fit)
				continue;
			if (fit == FIT_NONE) {
				note_other(search, &entry->platform);
				continue;
			}
			if (read_entry(search, entry, &next, err) < 0)
				return -1;

			int found = find_image(search, &next, image, err);
			if (found)
				return found;
		}
	}
	return 0;
}

int manifest_resolve(struct arena *arena, const struct manifest_source *source,
		     const struct platform *platform, struct manifest *manifest, struct err *err)
{
	struct search search = { .arena = arena, .source = source, .wanted = platform };
	struct manifest top = *manifest;
	int found = find_image(&search, &top, manifest, err);

	if (found)
		return found < 0 ? -1 : 0;
	if (!search.others.len)
		return fail(err, 0, "the index lists no image");
	return fail(err, 0,
		    "there is no image for this machine's %s/%s, only for %s; get one that was "
		    "built for this architecture",
		    platform->os, platform->architecture, text_join(arena, &search.others, ", "));
}
