/* Collects certificates from the system, the environment and certs.d. All of those are trusted. */
#include "image/registry/trust.h"

#include <errno.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "egress/authorities.h"

#define PEM_MAX_BYTES ((size_t)16 << 20)
#define DIR_MAX_NAMES 4096
#define CERTIFICATE_SUFFIX ".cert"

/* A missing or stale file only means less trust, and shows when a server needs it. */
static bool add_authorities(struct arena *arena, struct trust *trust, const char *path)
{
	struct bytes pem;

	if (!path || file_read(arena, AT_FDCWD, path, PEM_MAX_BYTES, &pem) < 0 ||
	    !strstr(pem.data, "CERTIFICATE-----"))
		return false;
	buf_printf(&trust->authorities, "%s\n", pem.data);
	return true;
}

static int read_own_certificate(struct arena *arena, struct trust *trust, const char *path,
				struct err *err)
{
	const char *key = arena_printf(arena, "%.*s.key",
				       (int)(strlen(path) - strlen(CERTIFICATE_SUFFIX)), path);

	if (file_read(arena, AT_FDCWD, path, PEM_MAX_BYTES, &trust->certificate) < 0 ||
	    file_read(arena, AT_FDCWD, key, PEM_MAX_BYTES, &trust->key) < 0)
		return fail(err, errno, "read the client certificate %s and its key %s", path, key);
	return 0;
}

/* containers-certs.d(5): NAME.crt is an authority, and NAME.cert with NAME.key is the client's. */
static int read_certs_dir(struct arena *arena, struct trust *trust, const char *dir,
			  struct err *err)
{
	strings names;

	if (dir_list(arena, AT_FDCWD, path_resolve_partly(arena, dir), DIR_MAX_NAMES, &names) < 0)
		return 0;
	vec_each(name, &names) {
		const char *path = path_join(arena, dir, *name);

		if (text_ends_with(path, ".crt"))
			add_authorities(arena, trust, path);
		if (text_ends_with(path, CERTIFICATE_SUFFIX) && !trust->certificate.len &&
		    read_own_certificate(arena, trust, path, err) < 0)
			return -1;
	}
	return 0;
}

static void list_hashed_dirs(struct arena *arena, struct trust *trust)
{
	trust->dirs = text_split(arena, getenv("SSL_CERT_DIR") ?: "", ":");
	for (const char *const *dir = system_ca_dirs; *dir; dir++)
		strings_add(arena, &trust->dirs, *dir);
	trust->search_path = text_join(arena, &trust->dirs, ":");
}

int trust_read(struct arena *arena, const struct host *host, const char *registry,
	       struct trust *trust, struct err *err)
{
	static const char *const engines[] = { "containers", "docker" };
	const char *const bases[] = { path_parent(arena, host->config_dir), "/etc" };

	list_hashed_dirs(arena, trust);
	add_authorities(arena, trust, getenv("SSL_CERT_FILE"));
	array_each(base, bases) {
		array_each(engine, engines) {
			const char *dir =
				arena_printf(arena, "%s/%s/certs.d/%s", *base, *engine, registry);

			if (read_certs_dir(arena, trust, dir, err) < 0)
				return -1;
		}
	}
	return 0;
}

void trust_add_system_bundle(struct arena *arena, struct trust *trust)
{
	if (trust->has_system_bundle)
		return;
	trust->has_system_bundle = true;
	for (const char *const *path = system_ca_bundles; *path; path++)
		if (add_authorities(arena, trust, *path))
			return;
}

static CURLcode set_blob(CURL *curl, CURLoption option, char *data, size_t len)
{
	struct curl_blob blob = { data, len, CURL_BLOB_COPY };

	return len ? curl_easy_setopt(curl, option, &blob) : CURLE_OK;
}

bool trust_apply(const struct trust *trust, CURL *curl, bool shows_certificate)
{
	const struct buf *pem = &trust->authorities;

	if (shows_certificate &&
	    (set_blob(curl, CURLOPT_SSLCERT_BLOB, trust->certificate.data,
		      trust->certificate.len) ||
	     set_blob(curl, CURLOPT_SSLKEY_BLOB, trust->key.data, trust->key.len)))
		return false;
	return !(curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) ||
		 curl_easy_setopt(curl, CURLOPT_CAPATH, trust->search_path) ||
		 curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, NULL) ||
		 curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, trust->search_path) ||
		 set_blob(curl, CURLOPT_CAINFO_BLOB, pem->data, pem->len) ||
		 set_blob(curl, CURLOPT_PROXY_CAINFO_BLOB, pem->data, pem->len));
}

void trust_free(struct trust *trust)
{
	buf_free(&trust->authorities);
}
