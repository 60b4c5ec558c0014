/* Mints certificates. The hosts that it is given are canonical, so they cannot add to a field. */
#include "gate/inspect/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/file.h"
#include "base/text.h"

#define DAY_S 86400
#define SERIAL_BITS 127

struct extension {
	int nid;
	const char *value;
};

/* Validity starts in the past for clocks that are behind. Strict clients want every extension. */
struct kind {
	int days_before, days_after;
	struct extension extensions[5];
};

static const struct kind root_kind = {
	.days_before = 365,
	.days_after = 3650,
	.extensions = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
	},
};

/* Some clients refuse a leaf that is valid for more than 398 days. */
static const struct kind leaf_kind = {
	.days_before = 30,
	.days_after = 360,
	.extensions = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
	},
};

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
	X509V3_CTX context = { 0 };

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
	bool added = extension && X509_add_ext(certificate, extension, -1);

	X509_EXTENSION_free(extension);
	return added;
}

static bool add_name(X509 *certificate, int nid, const char *text)
{
	return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_ASC,
					  (const unsigned char *)text, -1, -1, 0);
}

static bool set_serial(X509 *certificate)
{
	BIGNUM *serial = BN_new();
	bool set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
		   BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));

	BN_free(serial);
	return set;
}

static bool describe(X509 *certificate, X509 *issuer, const struct kind *kind, const char *name,
		     EVP_PKEY *key)
{
	if (!X509_set_version(certificate, X509_VERSION_3) || !set_serial(certificate) ||
	    !X509_time_adj_ex(X509_getm_notBefore(certificate), -kind->days_before, 0, NULL) ||
	    !X509_time_adj_ex(X509_getm_notAfter(certificate), kind->days_after, 0, NULL) ||
	    !add_name(certificate, NID_organizationName, "hutch") ||
	    (strlen(name) <= ub_common_name && !add_name(certificate, NID_commonName, name)) ||
	    !X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) ||
	    !X509_set_pubkey(certificate, key))
		return false;
	array_each(extension, kind->extensions)
		if (extension->value &&
		    !add_extension(certificate, issuer, extension->nid, extension->value))
			return false;
	return true;
}

static bool write_pem(X509 *certificate, struct buf *pem)
{
	BIO *memory = BIO_new(BIO_s_mem());
	bool written = memory && PEM_write_bio_X509(memory, certificate);
	char *data;

	if (written) {
		long len = BIO_get_mem_data(memory, &data);

		buf_add(pem, data, (size_t)len);
	}
	BIO_free(memory);
	return written;
}

int authority_create(struct authority *authority, struct buf *pem, struct err *err)
{
	autoarena struct arena arena = { 0 };
	/* Clients find an issuer by name, and one may have been given several sandboxes' own. */
	const char *name = arena_printf(&arena, "hutch sandbox %s", random_hex(&arena));
	X509 *root = authority->certificate = X509_new();

	authority->key = EVP_EC_gen("P-256");
	if (!root || !authority->key || !describe(root, root, &root_kind, name, authority->key) ||
	    !X509_sign(root, authority->key, EVP_sha256()) || !write_pem(root, pem))
		return fail(err, 0, "make the sandbox's certificate authority: %s",
			    ERR_reason_error_string(ERR_get_error()) ?: "OpenSSL gave no reason");
	return 0;
}

static X509 *mint(struct authority *authority, const char *host)
{
	autoarena struct arena arena = { 0 };
	struct address address;
	const char *alternative =
		arena_printf(&arena, "%s:%s", address_parse(host, &address) ? "IP" : "DNS", host);
	X509 *leaf = X509_new();

	if (!authority->leaf_key)
		authority->leaf_key = EVP_EC_gen("P-256");
	if (leaf && authority->leaf_key &&
	    describe(leaf, authority->certificate, &leaf_kind, host, authority->leaf_key) &&
	    add_extension(leaf, authority->certificate, NID_subject_alt_name, alternative) &&
	    X509_sign(leaf, authority->key, EVP_sha256()))
		return leaf;
	X509_free(leaf);
	return NULL;
}

static struct leaf *choose_slot(struct authority *authority, const char *host)
{
	array_each(leaf, authority->leaves)
		if (text_equal(leaf->host, host))
			return leaf;

	struct leaf *oldest = &authority->leaves[authority->oldest++ % AUTHORITY_LEAVES_MAX];

	X509_free(oldest->certificate);
	*oldest = (struct leaf){ 0 };
	snprintf(oldest->host, sizeof(oldest->host), "%s", host);
	return oldest;
}

X509 *authority_leaf(struct authority *authority, const char *host)
{
	struct leaf *leaf = choose_slot(authority, host);
	time_t now = time(NULL);

	if (!leaf->certificate || llabs(now - leaf->minted) > DAY_S) {
		X509_free(leaf->certificate);
		leaf->certificate = mint(authority, host);
		leaf->minted = now;
	}
	return leaf->certificate;
}
