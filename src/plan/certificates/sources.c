/*
 * Finds the files in which the host names its CAs. The environment is the caller's, but a file that
 * it names may be a sandbox's work, and the gate sends secrets to whoever these CAs vouch for.
 */
#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "egress/authorities.h"
#include "plan/certificates/certificates.h"
#include "plan/written.h"

#define DIRECTORY_FILES_MAX 4096

const struct ca_variable ca_variables[] = {
	{ "SSL_CERT_FILE", CA_ALL },
	{ "SSL_CERT_DIR", CA_UNSET },
	{ "AWS_CA_BUNDLE", CA_ALL },
	{ "BUNDLE_SSL_CA_CERT", CA_UNSET },
	{ "CARGO_HTTP_CAINFO", CA_ALL },
	{ "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", CA_ALL },
	{ "CODEX_CA_CERTIFICATE", CA_UNSET },
	{ "CURL_CA_BUNDLE", CA_ALL },
	{ "DENO_CERT", CA_EXTRA },
	{ "GIT_SSL_CAINFO", CA_ALL },
	{ "GIT_SSL_CAPATH", CA_UNSET },
	{ "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", CA_ALL },
	{ "HEX_CACERTS_PATH", CA_ALL },
	{ "HTTPLIB2_CA_CERTS", CA_ALL },
	{ "NIX_SSL_CERT_FILE", CA_ALL },
	{ "NODE_EXTRA_CA_CERTS", CA_EXTRA },
	{ "NPM_CONFIG_CAFILE", CA_UNSET },
	{ "npm_config_cafile", CA_UNSET },
	{ "PIP_CERT", CA_ALL },
	{ "REQUESTS_CA_BUNDLE", CA_ALL },
	{ NULL, CA_UNSET },
};

struct search {
	struct view *view;
	struct ca_sources sources;
	strings seen;
	bool gate_verifies;
};

bool ca_sources_named(const struct view *view)
{
	for (const struct ca_variable *variable = ca_variables; variable->name; variable++) {
		const char *value = getenv(variable->name);

		if (value && *value)
			return true;
	}
	return view->plan->gate.ca_files.len || view->plan->gate.ca_dirs.len;
}

static void notice(struct view *view, const char *origin, const char *path, const char *text)
{
	strings_add(view->arena, &view->plan->notices,
		    arena_printf(view->arena, "%s: %s %s", origin, path, text));
}

static void notice_unreadable(struct view *view, const char *origin, const char *path, int cause)
{
	notice(view, origin, path,
	       arena_printf(view->arena, "cannot be read (%s), so its CAs are not trusted",
			    cause == EFBIG    ? "it is over 4 MiB"
			    : cause == EINVAL ? "it is not a regular file"
			    : cause == E2BIG  ? "it holds over 4096 files"
					      : strerror(cause)));
}

/* Without rules that make the gate verify servers, the answer is not worth its system calls. */
static bool counts_for_gate(const struct search *search, const char *origin,
			    const struct resolved *found)
{
	struct view *view = search->view;
	const char *doubt = search->gate_verifies ? written_doubt(view, found) : NULL;

	if (doubt)
		notice(view, origin, found->path,
		       arena_printf(view->arena, "is not used to verify servers, as %s", doubt));
	return search->gate_verifies && !doubt;
}

/* A link that a sandbox can write could lead to any certificate in the hidden home. */
static bool find(struct search *search, const char *origin, const char *path,
		 struct resolved *found)
{
	struct view *view = search->view;

	if (path_resolve(view->arena, path, found) < 0) {
		notice_unreadable(view, origin, path, errno);
		return false;
	}

	const char *doubt = view_shows(view, found->path) ? NULL : written_link_doubt(view, found);
	if (doubt)
		notice(view, origin, path,
		       arena_printf(view->arena, "is not followed, as %s", doubt));
	return !doubt;
}

/* Tells whether the file is one that the system's store does not cover. */
static bool add_file(struct search *search, const char *origin, const struct resolved *found,
		     bool named)
{
	struct ca_sources *sources = &search->sources;
	int cause = !S_ISREG(found->stat.st_mode)                      ? EINVAL
		    : (uint64_t)found->stat.st_size > SOURCE_MAX_BYTES ? EFBIG
		    : access(found->path, R_OK) < 0                    ? errno
								       : 0;

	if (cause)
		notice_unreadable(search->view, origin, found->path, cause);
	if (cause || (sources->system.path && text_equal(found->path, sources->system.path)))
		return false;
	vec_each(known, &sources->files)
		if (text_equal(known->path, found->path))
			return true;
	vec_push(search->view->arena, &sources->files,
		 (struct ca_source){ found->path, named ? origin : NULL, found->stat });
	return true;
}

static bool is_hashed_name(const char *name)
{
	return strspn(name, "0123456789abcdef") == 8 && fnmatch(".[0-9]*", name + 8, 0) == 0;
}

/* Gives the entry's path if the gate may have it. */
static const char *add_entry(struct search *search, const char *origin, const char *path, bool safe)
{
	struct resolved found;

	if (!find(search, origin, path, &found) || S_ISDIR(found.stat.st_mode) ||
	    !add_file(search, origin, &found, false))
		return NULL;
	return safe && counts_for_gate(search, origin, &found) ? found.path : NULL;
}

/*
 * The gate looks names up in a directory as it needs them, and can read nothing outside it. So it
 * gets the directory only if no sandbox has had it and every name leads to a safe file within, and
 * otherwise those files.
 */
static void add_directory(struct search *search, const char *origin, const struct resolved *dir)
{
	struct view *view = search->view;
	bool safe = counts_for_gate(search, origin, dir);
	bool whole = safe && !written_ever(view, dir), hashed = false;
	strings names, files = { 0 };

	if (dir_list(view->arena, AT_FDCWD, dir->path, DIRECTORY_FILES_MAX, &names) < 0) {
		notice_unreadable(view, origin, dir->path, errno);
		return;
	}
	vec_each(name, &names) {
		const char *file =
			add_entry(search, origin, path_join(view->arena, dir->path, *name), safe);

		hashed |= is_hashed_name(*name);
		whole &= file && path_below(dir->path, file);
		if (file)
			vec_push(view->arena, &files, file);
	}
	if (whole && hashed) {
		strings_add(view->arena, &view->plan->gate.ca_dirs, dir->path);
		return;
	}
	vec_each(file, &files)
		strings_add(view->arena, &view->plan->gate.ca_files, *file);
}

static void add(struct search *search, const char *origin, const char *name)
{
	struct view *view = search->view;
	const char *path = path_expand(view->arena, view->host->home, view->host->cwd, name);
	struct resolved found;

	if (!strings_add(view->arena, &search->seen, path) || !find(search, origin, path, &found))
		return;
	for (const char *const *dir = system_ca_dirs; *dir; dir++)
		if (search->sources.system.path && text_equal(found.path, *dir))
			return;
	if (S_ISDIR(found.stat.st_mode))
		add_directory(search, origin, &found);
	else if (add_file(search, origin, &found, true) && counts_for_gate(search, origin, &found))
		strings_add(view->arena, &view->plan->gate.ca_files, found.path);
}

static void add_variable(struct search *search, const char *name)
{
	const char *value = getenv(name);
	strings paths = text_split(search->view->arena, value ? value : "",
				   text_equal(name, "SSL_CERT_DIR") ? ":" : "");

	vec_each(path, &paths)
		add(search, name, *path);
}

static struct resolved find_system_bundle(struct arena *arena)
{
	struct resolved found;

	for (const char *const *path = system_ca_bundles; *path; path++)
		if (path_resolve(arena, *path, &found) == 0 && S_ISREG(found.stat.st_mode))
			return found;
	return (struct resolved){ 0 };
}

struct ca_sources ca_sources_find(struct view *view)
{
	struct gate_setup *gate = &view->plan->gate;
	strings learned[] = { gate->ca_files, gate->ca_dirs };
	struct search search = {
		.view = view,
		.sources.system = find_system_bundle(view->arena),
		.gate_verifies = egress_rules_need_authority(&view->plan->egress),
	};

	gate->ca_files = gate->ca_dirs = (strings){ 0 };
	for (const struct ca_variable *variable = ca_variables; variable->name; variable++)
		add_variable(&search, variable->name);
	array_each(list, learned)
		vec_each(path, list)
			add(&search, "a tool's settings", *path);
	return search.sources;
}
