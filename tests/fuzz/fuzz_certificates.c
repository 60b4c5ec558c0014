/* The input as PEM, as DER and as a Java key store. What hutch writes, it must read back. */
#include "fuzz.h"
#include "plan/certificates/der.h"
#include "plan/certificates/keystore.h"

static void check_pem(struct arena *arena, struct bytes certificate)
{
	autobuf struct buf text = { 0 };

	pem_write(&text, certificate);

	certificates again = pem_read(arena, (struct bytes){ text.data, text.len });
	require(again.len == 1 && certificates_contain(&again, certificate));
}

static void check_store(struct bytes store, const certificates *more)
{
	autobuf struct buf once = { 0 }, twice = { 0 };

	if (!keystore_extend(store, more, &once))
		return;
	require(keystore_extend((struct bytes){ once.data, once.len }, more, &twice));
	require(once.len == twice.len && memcmp(once.data, twice.data, once.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	struct bytes input = { (char *)data, size }, rest = input;
	struct bytes bare = der_take_certificate(&rest);
	certificates found =
		pem_read(&arena, (struct bytes){ arena_copy(&arena, data, size), size });

	if (bare.data)
		vec_push(&arena, &found, bare);
	vec_each(certificate, &found)
		check_pem(&arena, *certificate);
	check_store(input, &found);
	return 0;
}
