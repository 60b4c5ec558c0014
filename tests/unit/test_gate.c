/* The gate's parsers and its table of names. */
#include "unit.h"

#include "gate/dns.h"
#include "gate/names.h"
#include "gate/opening.h"
#include "gate/proxy.h"
#include "wire/link.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1
#define HEADER "\x12\x34\x01\x00\0\1\0\0\0\0\0\0"
#define ASKS_FOR_A "\0\0\1\0\1"

static void a_query_gets_its_own_question_back(void **state)
{
	static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1X\4Test" ASKS_FOR_A
				       "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\xc6\x12\x40\x07";
	autoarena struct arena arena = { 0 };
	autobuf struct buf answer = { 0 };
	struct dns_query query;
	struct address address;

	assert_true(dns_parse(&arena, BYTES(HEADER "\1X\4Test" ASKS_FOR_A "ignored"), &query));
	assert_string_equal(query.name, "x.test");
	assert_true(address_parse("198.18.64.7", &address));
	dns_answer(&query, &address, &answer);
	assert_int_equal(answer.len, sizeof(expected) - 1);
	assert_memory_equal(answer.data, expected, answer.len);
}

static void odd_queries_get_no_address(void **state)
{
	static const struct {
		const uint8_t *bytes;
		size_t len;
		enum dns_code code;
	} cases[] = {
		{ BYTES(HEADER "\1x\4test" ASKS_FOR_A), DNS_OK },
		{ BYTES(HEADER "\6x.test" ASKS_FOR_A), DNS_NO_SUCH_NAME },
		{ BYTES(HEADER "\3x\0y\4test" ASKS_FOR_A), DNS_NO_SUCH_NAME },
		{ BYTES(HEADER ASKS_FOR_A), DNS_NO_SUCH_NAME },
		{ BYTES(HEADER "\1x\xc0\x0c\0\1\0\1"), DNS_MALFORMED },
		{ BYTES(HEADER "\1x\4te"), DNS_MALFORMED },
		{ BYTES("\x12\x34\x28\x00\0\1\0\0\0\0\0\0\1x" ASKS_FOR_A), DNS_NOT_IMPLEMENTED },
	};
	autoarena struct arena arena = { 0 };
	struct dns_query query;

	array_each(each, cases) {
		assert_true(dns_parse(&arena, each->bytes, each->len, &query));
		assert_int_equal(query.code, each->code);
	}
	assert_false(dns_parse(&arena, BYTES("\x12\x34\x01"), &query));
}

static void assign_many(struct names *names, bool allowed, unsigned count)
{
	autoarena struct arena arena = { 0 };
	struct address address;

	for (unsigned i = 0; i < count; i++)
		names_assign(names, arena_printf(&arena, "n%u.test", i), allowed, &address);
}

static void a_flood_of_names_spares_those_in_use(void **state)
{
	static struct names *volatile names; /* the table lasts as long as its process */
	struct address used, idle, again;

	names = names_new();
	assert_true(names_assign(names, "used.test", true, &used));
	assert_true(names_assign(names, "idle.test", true, &idle));
	assign_many(names, false, 3 * LINK_DENIED_POOL_SIZE);
	assert_false(names_assign(names, "idle.test", true, &again));
	assert_true(address_equal(&idle, &again));

	assert_string_equal(names_find(names, &used), "used.test");
	assign_many(names, true, LINK_ALLOWED_POOL_SIZE);
	assert_string_equal(names_find(names, &used), "used.test");
	assert_string_not_equal(names_find(names, &idle), "idle.test");
	assert_true(address_parse("203.0.113.1", &again));
	assert_null(names_find(names, &again));
}

static void add_field(struct buf *out, size_t length_bytes, const void *bytes, size_t len)
{
	while (length_bytes--)
		buf_add_char(out, (char)(len >> 8 * length_bytes));
	buf_add(out, bytes, len);
}

static struct opening read_hello(struct arena *arena, const uint8_t *extensions, size_t len,
				 size_t record_bytes)
{
	autobuf struct buf body = { 0 }, message = { 0 }, records = { 0 };

	buf_add(&body, BYTES("\3\3"
			     "0123456789abcdef0123456789abcdef"
			     "\0\0\2\x13\1\1\0"));
	add_field(&body, 2, extensions, len);
	buf_add_char(&message, 1);
	add_field(&message, 3, body.data, body.len);
	for (size_t at = 0; at < message.len; at += record_bytes) {
		buf_add(&records, BYTES("\x16\3\1"));
		add_field(&records, 2, message.data + at,
			  message.len - at < record_bytes ? message.len - at : record_bytes);
	}
	assert_int_equal(opening_read(arena, (const uint8_t *)records.data, records.len - 1).kind,
			 OPENING_PART_OF_TLS);
	return opening_read(arena, (const uint8_t *)records.data, records.len);
}

#define NAMES_X "\0\0\0\6\0\4\0\0\1x"

static void a_hello_names_one_server_however_it_is_cut(void **state)
{
	autoarena struct arena arena = { 0 };

	for (size_t record_bytes = 1; record_bytes < 100; record_bytes++)
		assert_string_equal(read_hello(&arena, BYTES(NAMES_X), record_bytes).server_name,
				    "x");
	assert_int_equal(read_hello(&arena, BYTES(""), 99).kind, OPENING_TLS);
	assert_true(read_hello(&arena, BYTES("\0\x10\0\5\0\3\2h2"), 99).refuses_http1);
	assert_false(
		read_hello(&arena, BYTES("\0\x10\0\x0e\0\x0c\2h2\x08http/1.1"), 99).refuses_http1);

	assert_int_equal(read_hello(&arena, BYTES(NAMES_X NAMES_X), 99).kind, OPENING_MALFORMED);
	assert_int_equal(read_hello(&arena, BYTES("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y"), 99).kind,
			 OPENING_MALFORMED);
	assert_int_equal(read_hello(&arena, BYTES("\0\0\0\x08\0\6\0\0\3x\0y"), 99).kind,
			 OPENING_MALFORMED);
	assert_int_equal(read_hello(&arena, BYTES("\0\0\0\7\0\4\0\0\1x"), 99).kind,
			 OPENING_MALFORMED);
}

static void first_bytes_tell_the_protocol(void **state)
{
	static const struct {
		const uint8_t *bytes;
		size_t len;
		enum opening_kind kind;
	} cases[] = {
		{ BYTES("GET / HTTP/1.1\r\n"), OPENING_HTTP },
		{ BYTES("\r\n\r\npropfind\t/ http/1.0 \n"), OPENING_HTTP },
		{ BYTES("GET http://other.test/\r\n"), OPENING_HTTP },
		{ BYTES("PRI * HTTP/2.0\r\n"), OPENING_DOUBTFUL },
		{ BYTES("GET /\r\n"), OPENING_HTTP },
		{ BYTES("POST / RTSP/1.0\r\n"), OPENING_HTTP },
		{ BYTES("OPTIONS rtsp://camera.test RTSP/1.0\r\n"), OPENING_DOUBTFUL },
		{ BYTES("GET / HTTP/1.1"), OPENING_PART_OF_LINE },
		{ BYTES("ping"), OPENING_PART_OF_LINE },
		{ BYTES("GET key\r\n"), OPENING_OTHER },
		{ BYTES("SSH-2.0-OpenSSH_9.2\r\n"), OPENING_OTHER },
		{ BYTES("{\"request\": \"GET / HTTP/1.1"), OPENING_OTHER },
		{ BYTES("\0\0\0\x08\x04\xd2\x16\x2f"), OPENING_OTHER }, /* PostgreSQL */
		{ BYTES("\x16\1\0\0\1\0\0\0"), OPENING_DOUBTFUL }, /* MongoDB, 278 bytes long */
		{ BYTES("\x17\1\0\0\2\0\0\0"), OPENING_DOUBTFUL },
		{ BYTES("\x16\3\0\0\1\0\0\0"), OPENING_DOUBTFUL },
		{ BYTES("\x15\3\1\0\2\1\x5a"), OPENING_MALFORMED }, /* a warning before the hello */
	};
	autoarena struct arena arena = { 0 };

	array_each(each, cases)
		assert_int_equal(opening_read(&arena, each->bytes, each->len).kind, each->kind);
}

static void proxy_variables_read_as_in_curl(void **state)
{
	autoarena struct arena arena = { 0 };
	const struct proxy *proxy = proxy_parse(&arena, "", "HTTP://me:p%40ss@Proxy.test:3128/");
	struct flow named = { .name = "git.corp.test", .port = 443 }, numbered = { .port = 443 };

	assert_string_equal(proxy->name, "proxy.test");
	assert_int_equal(proxy->port, 3128);
	assert_string_equal(proxy->authorization, "Basic bWU6cEBzcw==");
	assert_null(proxy_parse(&arena, "", "[2001:db8::1]:8080")->problem);
	assert_non_null(proxy_parse(&arena, "", "socks5://proxy.test")->problem);
	assert_non_null(proxy_parse(&arena, "", "proxy.test:http")->problem);

	assert_true(address_parse("10.1.2.3", &numbered.address));
	assert_true(proxy_is_bypassed("x.test, .CORP.test", &named));
	assert_true(proxy_is_bypassed("*.corp.test:443", &named));
	assert_true(proxy_is_bypassed("*", &named));
	assert_false(proxy_is_bypassed("orp.test,corp.test:80,10.0.0.0/8", &named));
	assert_true(proxy_is_bypassed("::1,10.0.0.0/8", &numbered));
	assert_false(proxy_is_bypassed("10.1.2.4,test", &numbered));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_query_gets_its_own_question_back),
		cmocka_unit_test(odd_queries_get_no_address),
		cmocka_unit_test(a_flood_of_names_spares_those_in_use),
		cmocka_unit_test(a_hello_names_one_server_however_it_is_cut),
		cmocka_unit_test(first_bytes_tell_the_protocol),
		cmocka_unit_test(proxy_variables_read_as_in_curl),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
