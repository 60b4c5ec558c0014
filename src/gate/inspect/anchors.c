/* Verifies servers' chains, which are untrusted, against the host's files, which are trusted. */
#include "gate/inspect/anchors.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "egress/authorities.h"

#define BUNDLE_MAX_BYTES ((size_t)16 << 20)

void anchors_read(struct arena *arena, const struct gate_setup *setup, struct anchors *anchors)
{
	struct bytes bundle;

	anchors->dirs = &setup->ca_dirs;
	/* A stale SSL_CERT_FILE only means less trust, and shows when a server needs it. */
	vec_each(path, &setup->ca_files)
		if (file_read(arena, AT_FDCWD, *path, BUNDLE_MAX_BYTES, &bundle) == 0)
			vec_push(arena, &anchors->bundles, bundle);
}

/* One damaged certificate does not cost the others. */
static void add_bundle(X509_STORE *store, const struct bytes *bundle)
{
	BIO *text = BIO_new_mem_buf(bundle->data, (int)bundle->len);

	for (int left = INT_MAX; text && BIO_pending(text) > 0 && BIO_pending(text) < left;) {
		left = BIO_pending(text);
		X509 *certificate = PEM_read_bio_X509_AUX(text, NULL, NULL, (char[]){ "" });

		if (certificate)
			X509_STORE_add_cert(store, certificate);
		X509_free(certificate);
	}
	BIO_free(text);
}

static void load_system_dirs(const struct anchors *anchors, X509_STORE *store)
{
	(void)anchors;
	for (const char *const *dir = system_ca_dirs; *dir; dir++)
		X509_STORE_load_path(store, *dir);
}

static void load_users(const struct anchors *anchors, X509_STORE *store)
{
	vec_each(dir, anchors->dirs)
		X509_STORE_load_path(store, *dir);
	vec_each(bundle, &anchors->bundles)
		add_bundle(store, bundle);
}

static void load_system_bundle(const struct anchors *anchors, X509_STORE *store)
{
	(void)anchors;
	for (const char *const *path = system_ca_bundles; *path; path++)
		if (X509_STORE_load_file(store, *path))
			return;
}

/* Cheapest first: parsing a system's bundle takes some 50 ms. */
static void (*const sources[])(const struct anchors *anchors, X509_STORE *store) = {
	load_system_dirs,
	load_users,
	load_system_bundle,
};

/* A context verifies only once, so each attempt gets a copy. */
static int attempt(X509_STORE_CTX *asked)
{
	X509_STORE_CTX *copy = X509_STORE_CTX_new();
	int result = X509_V_ERR_UNSPECIFIED;

	if (copy &&
	    X509_STORE_CTX_init(copy, X509_STORE_CTX_get0_store(asked),
				X509_STORE_CTX_get0_cert(asked),
				X509_STORE_CTX_get0_untrusted(asked)) &&
	    X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(copy),
				   X509_STORE_CTX_get0_param(asked))) {
		if (X509_verify_cert(copy) > 0)
			result = X509_V_OK;
		else if (X509_STORE_CTX_get_error(copy) != X509_V_OK)
			result = X509_STORE_CTX_get_error(copy);
	}
	X509_STORE_CTX_free(copy);
	return result;
}

static int verify(X509_STORE_CTX *asked, void *state)
{
	struct anchors *anchors = state;
	int result = anchors->sources_loaded ? attempt(asked) : X509_V_ERR_UNSPECIFIED;

	while (result != X509_V_OK && anchors->sources_loaded < ARRAY_LEN(sources)) {
		sources[anchors->sources_loaded++](anchors, X509_STORE_CTX_get0_store(asked));
		result = attempt(asked);
	}
	/* What a missing file left in the queue would pass for a failure of the connection. */
	ERR_clear_error();
	X509_STORE_CTX_set_error(asked, result);
	return result == X509_V_OK;
}

void anchors_attach(struct anchors *anchors, SSL_CTX *context)
{
	X509_VERIFY_PARAM *parameters = SSL_CTX_get0_param(context);

	/* As for curl, a company's intermediate that the host trusts needs no root behind it. */
	X509_VERIFY_PARAM_set_flags(parameters, X509_V_FLAG_PARTIAL_CHAIN);
	X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_cert_verify_callback(context, verify, anchors);
}
