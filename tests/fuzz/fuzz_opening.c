/* A client's first bytes, ClientHellos among them. How they are cut must not change the verdict. */
#include "fuzz.h"
#include "gate/opening.h"

static bool is_partial(struct opening opening)
{
	return opening.kind == OPENING_PART_OF_TLS || opening.kind == OPENING_PART_OF_LINE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	struct opening whole = opening_read(&arena, data, size);

	require(!whole.server_name || (whole.kind == OPENING_TLS && *whole.server_name));
	for (size_t len = 0; len < size; len += 1 + len / 8) {
		struct opening part = opening_read(&arena, data, len);

		if (is_partial(part))
			continue;
		require(part.kind == whole.kind && !part.server_name == !whole.server_name);
		require(!part.server_name || strcmp(part.server_name, whole.server_name) == 0);
	}
	return 0;
}
