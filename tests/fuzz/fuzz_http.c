/* HTTP heads mean the same once written anew, and masking does not depend on where reads end. */
#include "base/text.h"
#include "fuzz.h"
#include "gate/inspect/head.h"
#include "gate/inspect/mask.h"

typedef int parse_fn(struct arena *arena, const char *text, size_t len, struct head *head,
		     struct err *err);

static void check_head(parse_fn *parse, const char *text, size_t len)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf written = { 0 };
	struct head head = { 0 }, again = { 0 };
	size_t scanned = 0;
	struct err err;

	if (parse(&arena, text, len, &head, &err) < 0)
		return;
	if (head.method)
		buf_printf(&written, "%s %s HTTP/1.%u\r\n", head.method, head.target, head.minor);
	else
		buf_printf(&written, "HTTP/1.%u %u %s\r\n", head.minor, head.status, head.reason);
	vec_each(field, &head.fields)
		buf_printf(&written, "%s: %s\r\n", field->name, field->value);
	buf_add_text(&written, "\r\n");
	require(head_find(&written, &scanned) == written.len);
	require(parse(&arena, written.data, written.len, &again, &err) == 0);
	require(again.fields.len == head.fields.len && again.framing == head.framing &&
		again.length == head.length);
	if (head.method)
		require(head_count(&head, "Content-Length") == (head.framing == FRAMING_LENGTH) &&
			head_count(&head, "Transfer-Encoding") ==
				(head.framing == FRAMING_CHUNKED));
}

static void check_mask(const char *text)
{
	static const char *const values[] = { "abababab", "ababababc", "bcdefghi" };
	autobuf struct buf whole = { 0 };
	autobuf struct buf streamed = { 0 };
	struct mask mask = { 0 };

	array_each(value, values)
		mask_add(&mask, *value);
	mask_text(&mask, text, &whole);
	for (size_t len; *text; text += len) {
		len = strnlen(text, 1 + (unsigned char)*text % 11);
		mask_stream(&mask, text, len, &streamed);
	}
	mask_finish(&mask, &streamed);
	mask_free(&mask);
	require(text_equal(buf_text(&whole), buf_text(&streamed)));
	array_each(value, values)
		require(!strstr(buf_text(&whole), *value));
}

/* With another value of the same length, as much goes out at each step, flushed or not. */
static void check_mask_tells_nothing(const char *text)
{
	autobuf struct buf out = { 0 };
	autobuf struct buf other_out = { 0 };
	struct mask mask = { 0 }, other = { 0 };
	size_t total = strlen(text);

	mask_add(&mask, "abababab");
	mask_add(&other, "bcdefghi");
	for (size_t len; *text; text += len) {
		len = strnlen(text, 1 + (unsigned char)*text % 11);
		mask_stream(&mask, text, len, &out);
		mask_stream(&other, text, len, &other_out);
		require(out.len == other_out.len);
		if (*text % 3 == 0) {
			mask_flush(&mask, &out);
			mask_flush(&other, &other_out);
		}
	}
	mask_finish(&mask, &out);
	require(out.len == total);
	mask_free(&mask);
	mask_free(&other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autobuf struct buf in = { 0 };
	size_t scanned = 0;

	buf_add(&in, data, size);
	check_mask(buf_text(&in));
	check_mask_tells_nothing(buf_text(&in));

	size_t len = head_find(&in, &scanned);

	if (len) {
		check_head(head_parse_request, in.data, len);
		check_head(head_parse_response, in.data, len);
	}
	return 0;
}
