/*
 * Adds certificates to a Java key store, whose bytes are untrusted. The result is always JKS, which
 * every Java reads whichever type it expects.
 */
#include "plan/certificates/keystore.h"

#include <endian.h>
#include <stdint.h>

#include "base/sha1.h"
#include "base/sha256.h"
#include "plan/certificates/der.h"

#define JKS_MAGIC "\xfe\xed\xfe\xed\0\0\0\2" /* and the version */
#define JKS_HEADER_BYTES (sizeof(JKS_MAGIC) - 1 + sizeof(uint32_t))
#define JKS_TRUSTED_ENTRY 2
/* The checksum starts from the usual password of cacerts, in UTF-16, and a phrase of the format. */
#define JKS_CHECKSUM_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"
#define ALIAS_MAX_BYTES 1024

#define OID_DATA "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define OID_CERTIFICATE_BAG "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define OID_X509_CERTIFICATE "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
#define OID_FRIENDLY_NAME "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14"
#define OID_TRUSTED_USAGE "\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01"

struct entries {
	struct arena *arena;
	struct buf *bytes;
	uint32_t count;
};

static void add_number(struct buf *out, uint64_t number, size_t len)
{
	number = htobe64(number);
	buf_add(out, (const char *)&number + sizeof(number) - len, len);
}

static void add_text(struct buf *out, const char *text)
{
	add_number(out, strlen(text), sizeof(uint16_t));
	buf_add_text(out, text);
}

static void add_entry(struct entries *entries, const char *alias, struct bytes certificate)
{
	if (!alias)
		alias = arena_printf(entries->arena, "hutch-%.16s",
				     sha256_hex(entries->arena, certificate.data, certificate.len));
	add_number(entries->bytes, JKS_TRUSTED_ENTRY, sizeof(uint32_t));
	add_text(entries->bytes, alias);
	add_number(entries->bytes, 0, sizeof(uint64_t)); /* when it was added */
	add_text(entries->bytes, "X.509");
	add_number(entries->bytes, certificate.len, sizeof(uint32_t));
	buf_add(entries->bytes, certificate.data, certificate.len);
	entries->count++;
}

static bool read_jks(struct entries *entries, struct bytes store)
{
	if (store.len < JKS_HEADER_BYTES + SHA1_BYTES ||
	    memcmp(store.data, JKS_MAGIC, sizeof(JKS_MAGIC) - 1) != 0)
		return false;
	memcpy(&entries->count, store.data + sizeof(JKS_MAGIC) - 1, sizeof(entries->count));
	entries->count = be32toh(entries->count);
	buf_add(entries->bytes, store.data + JKS_HEADER_BYTES,
		store.len - JKS_HEADER_BYTES - SHA1_BYTES);
	return true;
}

/* Java tells its own roots by their aliases, so these are kept. NULL unless it is plain ASCII. */
static const char *alias_of(struct arena *arena, struct bytes utf16)
{
	if (!utf16.len || utf16.len > ALIAS_MAX_BYTES)
		return NULL;

	char *alias = arena_alloc(arena, utf16.len / 2 + 1);
	for (size_t i = 0; i + 1 < utf16.len; i += 2) {
		unsigned char letter = (unsigned char)utf16.data[i + 1];

		if (utf16.data[i] || letter < ' ' || letter > '~')
			return NULL;
		alias[i / 2] = (char)letter;
	}
	return alias;
}

/* PKCS12 wraps each thing in a SEQUENCE of its type and [0]. Takes both, if the type is `oid`. */
static struct bytes take_typed(struct bytes *from, const char *oid)
{
	struct bytes type = der_take(from, DER_OID);

	if (!type.data || type.len != strlen(oid) || memcmp(type.data, oid, type.len) != 0)
		return (struct bytes){ 0 };
	return der_take(from, DER_CONTEXT_0);
}

/* The list that a ContentInfo holds, unless it is encrypted. */
static struct bytes plain_list(struct bytes info)
{
	return der_first(der_first(take_typed(&info, OID_DATA), DER_OCTET_STRING), DER_SEQUENCE);
}

static void read_bag(struct entries *entries, struct bytes bag)
{
	struct bytes value = der_first(take_typed(&bag, OID_CERTIFICATE_BAG), DER_SEQUENCE);
	struct bytes der = der_first(take_typed(&value, OID_X509_CERTIFICATE), DER_OCTET_STRING);
	struct bytes attributes = der_first(bag, DER_SET), name = { 0 };
	bool trusted = false;

	for (struct bytes attribute; (attribute = der_take(&attributes, DER_SEQUENCE)).data;) {
		struct bytes type = der_take(&attribute, DER_OID);

		if (der_is(type, OID_FRIENDLY_NAME))
			name = der_first(der_first(attribute, DER_SET), DER_BMP_STRING);
		trusted |= der_is(type, OID_TRUSTED_USAGE);
	}
	if (der.data && trusted)
		add_entry(entries, alias_of(entries->arena, name), der);
}

static bool read_pkcs12(struct entries *entries, struct bytes store)
{
	struct bytes whole = der_first(store, DER_SEQUENCE);

	der_take(&whole, DER_INTEGER); /* the version */

	struct bytes safes = plain_list(der_first(whole, DER_SEQUENCE));
	while (safes.len) {
		struct bytes bags = plain_list(der_take(&safes, DER_SEQUENCE));

		for (struct bytes bag; (bag = der_take(&bags, DER_SEQUENCE)).data;)
			read_bag(entries, bag);
		if (!bags.data || bags.len)
			return false;
	}
	return safes.data != NULL;
}

static void write_jks(const struct entries *entries, struct buf *out)
{
	size_t prefix_len = sizeof(JKS_CHECKSUM_PREFIX) - 1;
	autobuf struct buf summed = { 0 };
	unsigned char checksum[SHA1_BYTES];

	buf_add(&summed, JKS_CHECKSUM_PREFIX, prefix_len);
	buf_add(&summed, JKS_MAGIC, sizeof(JKS_MAGIC) - 1);
	add_number(&summed, entries->count, sizeof(uint32_t));
	buf_add(&summed, buf_text(entries->bytes), entries->bytes->len);
	sha1(summed.data, summed.len, checksum);
	buf_add(out, summed.data + prefix_len, summed.len - prefix_len);
	buf_add(out, checksum, sizeof(checksum));
}

bool keystore_extend(struct bytes store, const certificates *more, struct buf *out)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf bytes = { 0 };
	struct entries entries = { &arena, &bytes, 0 };

	if (!read_jks(&entries, store) && !read_pkcs12(&entries, store))
		return false;

	size_t had_bytes = bytes.len;
	vec_each(certificate, more)
		if (!memmem(buf_text(&bytes), had_bytes, certificate->data, certificate->len))
			add_entry(&entries, NULL, *certificate);
	write_jks(&entries, out);
	return true;
}
