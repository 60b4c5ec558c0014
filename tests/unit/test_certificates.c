/* The encodings of certificates and key stores. */
#include "unit.h"

#include "base/base64.h"
#include "base/sha1.h"
#include "plan/certificates/der.h"
#include "plan/certificates/keystore.h"

#define LITERAL(text) ((struct bytes){ (char *)(text), sizeof(text) - 1 })

/* The least that has a certificate's outline. */
#define OUTLINE "\x30\x14\x30\x0d\x02\x01\x01\x30\0\x30\0\x30\0\x30\0\x30\0\x30\0\x03\x01\0"
#define EMPTY_JKS "\xfe\xed\xfe\xed\0\0\0\2\0\0\0\0twenty bytes of sum."
#define DATA_OID "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define EMPTY_PKCS12 "\x30\x16\x02\x01\x03\x30\x11" DATA_OID "\xa0\x04\x04\x02\x30\0"

static void base64_matches_the_published_vectors(void **state)
{
	static const char *const encoded[] = { "",         "Zg==",     "Zm8=",    "Zm9v",
					       "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy" };
	static const char *const malformed[] = { "Zg", "Z===", "Zg==Zg==", "Zm9v\n", "Zm-v" };
	autoarena struct arena arena = { 0 };
	struct bytes decoded;

	for (size_t len = 0; len < ARRAY_LEN(encoded); len++) {
		assert_string_equal(base64_encode(&arena, "foobar", len), encoded[len]);
		assert_true(base64_decode(&arena, encoded[len], &decoded));
		assert_string_equal(decoded.data, arena_copy(&arena, "foobar", len));
	}
	array_each(text, malformed)
		assert_false(base64_decode(&arena, *text, &decoded));
}

static void sha1_matches_the_published_vectors(void **state)
{
	const char *two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
	unsigned char digest[SHA1_BYTES];

	sha1("abc", 3, digest);
	assert_memory_equal(digest,
			    "\xa9\x99\x3e\x36\x47\x06\x81\x6a\xba\x3e"
			    "\x25\x71\x78\x50\xc2\x6c\x9c\xd0\xd8\x9d",
			    SHA1_BYTES);
	sha1(two_blocks, strlen(two_blocks), digest);
	assert_memory_equal(digest,
			    "\x84\x98\x3e\x44\x1c\x3b\xd2\x6e\xba\xae"
			    "\x4a\xa1\xf9\x51\x29\xe5\xe5\x46\x70\xf1",
			    SHA1_BYTES);
}

static size_t count_in(const char *before, struct bytes der, size_t cut_bytes)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf text = { 0 };

	buf_add_text(&text, before);
	pem_write(&text, der);

	size_t len = text.len - cut_bytes;
	return pem_read(&arena, (struct bytes){ arena_copy(&arena, text.data, len), len }).len;
}

static void only_whole_certificates_are_read(void **state)
{
	struct bytes der = LITERAL(OUTLINE);

	assert_int_equal(count_in("", der, 0), 1);
	assert_int_equal(count_in("\xef\xbb\xbf", der, 1), 1);
	assert_int_equal(count_in("-----BEGIN CERTIFICATE-----\nAAAA\n", der, 0), 1);
	assert_int_equal(count_in("# ", der, 0), 0);
	assert_int_equal(count_in("", der, strlen("-----END CERTIFICATE-----\n")), 0);
	while (der.len--)
		assert_int_equal(count_in("", der, 0), 0);
}

static void a_length_never_leads_past_the_end(void **state)
{
	assert_int_equal(der_first(LITERAL("\x04\x81\x01x"), DER_OCTET_STRING).len, 1);
	assert_null(der_first(LITERAL("\x04\x81\x02x"), DER_OCTET_STRING).data);
	assert_null(der_first(LITERAL("\x04\x82\x01"), DER_OCTET_STRING).data);
	assert_null(der_first(LITERAL("\x04\x80x\0\0"), DER_OCTET_STRING).data);
	assert_null(der_first(LITERAL("\x04\x84\xff\xff\xff\xffx"), DER_OCTET_STRING).data);
}

static void a_store_gains_a_certificate_once(void **state)
{
	struct bytes stores[] = { LITERAL(EMPTY_JKS), LITERAL(EMPTY_PKCS12) };
	autoarena struct arena arena = { 0 };
	certificates more = { 0 };

	vec_push(&arena, &more, LITERAL(OUTLINE));
	array_each(store, stores) {
		autobuf struct buf once = { 0 }, twice = { 0 };

		assert_true(keystore_extend(*store, &more, &once));
		assert_memory_equal(once.data, "\xfe\xed\xfe\xed\0\0\0\2\0\0\0\1", 12);
		assert_true(keystore_extend((struct bytes){ once.data, once.len }, &more, &twice));
		assert_int_equal(twice.len, once.len);
		while (store->len--)
			assert_false(keystore_extend(*store, &more, &twice));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(base64_matches_the_published_vectors),
		cmocka_unit_test(sha1_matches_the_published_vectors),
		cmocka_unit_test(only_whole_certificates_are_read),
		cmocka_unit_test(a_length_never_leads_past_the_end),
		cmocka_unit_test(a_store_gains_a_certificate_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
