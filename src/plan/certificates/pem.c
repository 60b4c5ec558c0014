/*
 * Picks the certificates out of PEM, which is untrusted. They are decoded and written anew, as one
 * broken block makes OpenSSL drop a whole bundle.
 */
#include "plan/certificates/pem.h"

#include "base/base64.h"
#include "base/text.h"
#include "plan/certificates/der.h"

#define BEGIN "-----BEGIN "
#define LINE_BYTES 48

#define OID_SERVER_AUTH "\x2b\x06\x01\x05\x05\x07\x03\x01"
#define OID_ANY_PURPOSE "\x55\x1d\x25\x00"

static const char *const labels[] = { "CERTIFICATE-----", "X509 CERTIFICATE-----",
				      "TRUSTED CERTIFICATE-----" };

bool certificates_contain(const certificates *list, struct bytes certificate)
{
	vec_each(known, list)
		if (known->len == certificate.len &&
		    memcmp(known->data, certificate.data, known->len) == 0)
			return true;
	return false;
}

static bool covers_servers(struct bytes purposes)
{
	for (struct bytes oid; (oid = der_take(&purposes, DER_OID)).data;)
		if (der_is(oid, OID_SERVER_AUTH) || der_is(oid, OID_ANY_PURPOSE))
			return true;
	return false;
}

/* OpenSSL may follow a certificate with the purposes that it is, and is not, trusted for. */
static bool trusted_for_servers(struct bytes after)
{
	struct bytes settings = der_first(after, DER_SEQUENCE);
	struct bytes trusted = der_take(&settings, DER_SEQUENCE);

	return (!trusted.data || covers_servers(trusted)) &&
	       !covers_servers(der_take(&settings, DER_CONTEXT_0));
}

static void read_block(struct arena *arena, const char *body, certificates *list)
{
	autobuf struct buf digits = { 0 };
	struct bytes der;

	while (*body && *body != '-') {
		size_t len = strcspn(body, "- \t\r\n");

		buf_add(&digits, body, len);
		body += len + strspn(body + len, " \t\r\n");
	}
	if (!text_after(body, "-----END ") || !base64_decode(arena, buf_text(&digits), &der))
		return;

	struct bytes certificate = der_take_certificate(&der);
	if (certificate.data && trusted_for_servers(der))
		vec_push(arena, list, certificate);
}

/* Not in a comment, but perhaps after a byte order mark, or a file that ended without a newline. */
static bool opens_block(const char *start, const char *at)
{
	return at == start || strchr("\n\r-\xbf", at[-1]);
}

certificates pem_read(struct arena *arena, struct bytes text)
{
	const char *end = text.data + text.len;
	certificates list = { 0 };

	for (const char *at = text.data;
	     (at = memmem(at, (size_t)(end - at), BEGIN, strlen(BEGIN))); at += strlen(BEGIN)) {
		array_each(label, labels) {
			const char *body = text_after(at + strlen(BEGIN), *label);

			if (body && opens_block(text.data, at))
				read_block(arena, body, &list);
		}
	}
	return list;
}

void pem_write(struct buf *out, struct bytes certificate)
{
	autoarena struct arena arena = { 0 };

	buf_add_text(out, BEGIN "CERTIFICATE-----\n");
	for (size_t at = 0; at < certificate.len; at += LINE_BYTES) {
		size_t left = certificate.len - at;

		buf_add_text(out, base64_encode(&arena, certificate.data + at,
						left < LINE_BYTES ? left : LINE_BYTES));
		buf_add_char(out, '\n');
	}
	buf_add_text(out, "-----END CERTIFICATE-----\n");
}
