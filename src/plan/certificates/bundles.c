/* Makes the bundles that a sandbox gets. The sources are untrusted, and may hold keys. */
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "plan/certificates/certificates.h"

/* PEM readers pass over it, and it keeps a file without certificates from being empty. */
#define HEADING "# Certificate authorities of the host, collected by hutch\n"
#define ADDED_MAX 1024
#define ADDED_MAX_BYTES ((size_t)2 << 20)

/* Where distributions keep the public roots as they ship them. */
static const char *const public_roots[] = {
	"/usr/share/ca-certificates/mozilla/*.crt",                      /* Debian, Alpine */
	"/usr/share/ca-certificates/trust-source/mozilla.trust.p11-kit", /* Arch */
	"/usr/share/pki/ca-trust-source/ca-bundle.trust.p11-kit",        /* Fedora */
	"/usr/share/pki/trust/ca-certificates-mozilla.trust.p11-kit",    /* SUSE */
};

bool ca_bundle_is_empty(const struct derived *bundle)
{
	return bundle->len == strlen(HEADING);
}

static certificates read_source(struct view *view, const struct ca_source *source,
				struct cache_key *key)
{
	const char *problem = "holds no certificate in PEM form";
	certificates list = { 0 };
	struct bytes text;

	if (file_read_untrusted(view->arena, AT_FDCWD, source->path, SOURCE_MAX_BYTES, &text) < 0) {
		problem = arena_printf(view->arena, "cannot be read (%s)", strerror(errno));
		key->unfit = true;
	} else {
		list = pem_read(view->arena, text);
	}
	if (!list.len && source->origin)
		vec_push(view->arena, &view->plan->notices,
			 arena_printf(view->arena, "%s: %s %s", source->origin, source->path,
				      problem));
	return list;
}

static certificates read_added(struct view *view, const struct ca_sources *sources,
			       const certificates *system, struct cache_key *key)
{
	certificates added = { 0 };
	size_t bytes = 0;

	vec_each(source, &sources->files) {
		certificates found = read_source(view, source, key);

		vec_each(one, &found) {
			if (certificates_contain(system, *one) ||
			    certificates_contain(&added, *one))
				continue;
			bytes += one->len;
			if (added.len < ADDED_MAX && bytes <= ADDED_MAX_BYTES) {
				vec_push(view->arena, &added, *one);
				continue;
			}
			vec_push(view->arena, &view->plan->notices,
				 arena_printf(view->arena,
					      "a sandbox takes %d CAs, or 2 MiB, beyond the "
					      "system's; those from within %s on are left out",
					      ADDED_MAX, source->path));
			key->unfit = true;
			return added;
		}
	}
	return added;
}

static certificates read_public_roots(struct arena *arena)
{
	certificates roots = { 0 };

	array_each(pattern, public_roots) {
		glob_t files;
		bool matched = glob(*pattern, GLOB_NOSORT, NULL, &files) == 0;

		for (size_t i = 0; matched && i < files.gl_pathc; i++) {
			struct bytes text;

			if (file_read(arena, AT_FDCWD, files.gl_pathv[i], SOURCE_MAX_BYTES, &text) <
			    0)
				continue;

			certificates found = pem_read(arena, text);
			vec_each(one, &found)
				vec_push(arena, &roots, *one);
		}
		globfree(&files);
	}
	return roots;
}

/* Adds to `text` those of `list` that are not among `known`, and keeps the result. */
static struct derived extend(const struct view *view, const struct cache_key *key, const char *kind,
			     const struct buf *text, const certificates *list,
			     const certificates *known)
{
	autobuf struct buf whole = { 0 };

	buf_add(&whole, text->data, text->len);
	vec_each(one, list)
		if (!certificates_contain(known, *one))
			pem_write(&whole, *one);
	return cache_keep(view, key, kind, &whole);
}

static void derive(struct view *view, const struct ca_sources *sources, struct ca_bundles *out)
{
	struct ca_source bundle = { .path = sources->system.path };
	certificates none = { 0 }, public = read_public_roots(view->arena);
	certificates system = bundle.path ? read_source(view, &bundle, &out->key) : none;
	certificates added = read_added(view, sources, &system, &out->key);
	autobuf struct buf text = { 0 };

	buf_add_text(&text, HEADING);
	vec_each(one, &added)
		pem_write(&text, *one);
	out->added = cache_keep(view, &out->key, "added.pem", &text);
	out->extra = extend(view, &out->key, "extra.pem", &text, &system, &public);
	out->all = extend(view, &out->key, "all.pem", &text, &system, &none);
}

void ca_bundles_make(struct view *view, const struct ca_sources *sources, struct ca_bundles *out)
{
	*out = (struct ca_bundles){ 0 };
	cache_key_add(&out->key, &sources->system.stat);
	vec_each(source, &sources->files)
		cache_key_add(&out->key, &source->stat);
	if (!cache_find(view, &out->key, "added.pem", &out->added) ||
	    !cache_find(view, &out->key, "extra.pem", &out->extra) ||
	    !cache_find(view, &out->key, "all.pem", &out->all))
		derive(view, sources, out);
}
