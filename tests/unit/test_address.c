/* Addresses, their classes and networks. Nothing here connects to any of them. */
#include "unit.h"

#include "base/text.h"
#include "egress/address.h"

static struct address address_of(const char *text)
{
	struct address address;

	if (!address_parse(text, &address))
		assert_string_equal(text, "(an address)");
	return address;
}

static struct network network_of(const char *text)
{
	struct network network;

	if (!network_parse(text, &network))
		assert_string_equal(text, "(a network)");
	return network;
}

static void assert_class(enum address_class class, const char *texts)
{
	autoarena struct arena arena = { 0 };
	strings list = text_split(&arena, texts, " ");

	vec_each(text, &list) {
		struct network network = network_of(*text);

		if (network_classify(&network) != class)
			assert_string_equal(*text, "(something of the class)");
	}
}

static bool contains(const char *network_text, const char *address_text)
{
	struct network network = network_of(network_text);
	struct address address = address_of(address_text);

	return network_contains(&network, &address);
}

static void each_range_ends_where_it_should(void **state)
{
	assert_class(ADDRESS_UNROUTABLE, "0.0.0.0 0.255.255.255 224.0.0.0 239.1.1.1 240.0.0.1 "
					 "255.255.255.255 :: ff02::1 100::1 4000::1");
	assert_class(ADDRESS_LOOPBACK, "127.0.0.0 127.0.0.1 127.255.255.255 ::1");
	assert_class(ADDRESS_LINK_LOCAL, "169.254.0.0 169.254.255.255 fe80::1 febf:ffff::1");
	assert_class(ADDRESS_PRIVATE,
		     "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 "
		     "192.168.0.1 100.64.0.0 100.127.255.255 fc00::1 fdff::1 fec0::1");
	assert_class(ADDRESS_PUBLIC,
		     "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 "
		     "126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 "
		     "172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255 2606::1");
	assert_class(ADDRESS_PUBLIC, "203.0.113.7 2001:db8::7 198.18.0.1 198.19.255.255");
}

static void metadata_services_count_as_link_local(void **state)
{
	assert_class(ADDRESS_LINK_LOCAL,
		     "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 "
		     "fd00:ec2::23 fd20:ce::254 fd00:c1::a9fe:a9fe fd00:a9fe:a9fe::1 fd00:42::42");
	assert_class(ADDRESS_PRIVATE, "100.100.100.201 fd00:ec3::254 fd20:ce::255 fd00:42::43");
	assert_class(ADDRESS_PUBLIC, "168.63.129.17");
}

static void an_embedded_address_keeps_its_class(void **state)
{
	static const struct {
		enum address_class class;
		unsigned high, low;
	} inner[] = {
		{ ADDRESS_LOOPBACK, 0x7f00, 0x0001 }, { ADDRESS_LINK_LOCAL, 0xa9fe, 0xa9fe },
		{ ADDRESS_PRIVATE, 0x0a01, 0x0203 },  { ADDRESS_UNROUTABLE, 0xe000, 0x0001 },
		{ ADDRESS_PUBLIC, 0xcb00, 0x7107 },
	};
	static const char *const frames[][2] = {
		{ "::ffff:", "" },
		{ "::", "" },
		{ "::ffff:0:", "" },
		{ "64:ff9b::", "" },
		{ "64:ff9b:1::", "" },
		{ "64:ff9b:1:fffe::", "" },
		{ "2002:", "::1" },
		{ "2002:cb00:7107::5efe:", "" },
		{ "2001:db8::5efe:", "" },
		{ "2001:db8::200:5efe:", "" },
		{ "2001:0:", "::34ff:8ef8" },
	};
	autoarena struct arena arena = { 0 };

	array_each(v4, inner) {
		array_each(frame, frames)
			assert_class(v4->class, arena_printf(&arena, "%s%x:%x%s", (*frame)[0],
							     v4->high, v4->low, (*frame)[1]));
		assert_class(v4->class, arena_printf(&arena, "2001:0:cb00:7107::%x:%x",
						     v4->high ^ 0xffff, v4->low ^ 0xffff));
	}
}

static void local_nat64_is_read_at_every_prefix_length(void **state)
{
	assert_class(ADDRESS_LINK_LOCAL,
		     "64:ff9b:1:a9fe:a9:fe00:: 64:ff9b:1:a9:fe:a9fe:: "
		     "64:ff9b:1:0:a9:fea9:fe00:0 64:ff9b:1:a9fe:a9:fe00:808:808");
	assert_class(ADDRESS_PUBLIC,
		     "64:ff9b:1:cb00:71:700:: 64:ff9b:1:cb:0:7107:: 64:ff9b:1:0:cb:71:700:0");
}

static void a_network_has_a_class_only_if_all_of_it_has(void **state)
{
	assert_class(ADDRESS_LOOPBACK, "127.0.0.0/8 127.1.0.0/16 ::ffff:127.0.0.0/104");
	assert_class(ADDRESS_LINK_LOCAL, "169.254.0.0/16 fe80::/64");
	assert_class(ADDRESS_PRIVATE, "100.64.0.0/10 fd00::/8");
	assert_class(ADDRESS_PUBLIC, "0.0.0.0/0 126.0.0.0/7 ::/0");
}

static void networks_hold_their_own_family(void **state)
{
	assert_true(contains("10.1.2.3/9", "10.127.0.1"));
	assert_false(contains("10.1.2.3/9", "10.128.0.0"));
	assert_true(contains("0.0.0.0/0", "::ffff:203.0.113.7"));
	assert_false(contains("0.0.0.0/0", "2001:db8::1"));
	assert_true(contains("::/0", "2001:db8::1"));
	assert_false(contains("::/0", "203.0.113.7"));
	assert_false(contains("::ffff:0:0/95", "203.0.113.7"));
}

static void only_strict_forms_parse(void **state)
{
	static const char *const texts[] = {
		"",          "127.1",      "0x7f.0.0.1", "010.0.0.1", "2130706433",  "1.2.3.4.",
		"1.2.3.256", "1.2.3.4/33", "1.2.3.4/",   "::1/129",   "1.2.3.4/-1",  "[::1]",
		"fe80::1%1", " 1.2.3.4",   "10/8",       "/8",        "1.2.3.4/8/8",
	};
	struct network network;

	array_each(text, texts)
		if (network_parse(*text, &network))
			assert_string_equal(*text, "(something malformed)");
}

static void a_socket_address_comes_back_the_same(void **state)
{
	static const char *const texts[] = { "203.0.113.7", "2001:db8::7" };
	autoarena struct arena arena = { 0 };

	array_each(text, texts) {
		struct address address = address_of(*text), again;
		union socket_address socket;
		uint32_t port;

		assert_int_equal(address_to_socket(&address, 8443, &socket),
				 text == texts ? sizeof(socket.v4) : sizeof(socket.v6));
		assert_true(address_from_socket(&socket.any, &again, &port));
		assert_string_equal(address_text(&arena, &again), *text);
		assert_int_equal(port, 8443);
		socket.any.sa_family = AF_UNIX;
		assert_false(address_from_socket(&socket.any, &again, &port));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_range_ends_where_it_should),
		cmocka_unit_test(metadata_services_count_as_link_local),
		cmocka_unit_test(an_embedded_address_keeps_its_class),
		cmocka_unit_test(local_nat64_is_read_at_every_prefix_length),
		cmocka_unit_test(a_network_has_a_class_only_if_all_of_it_has),
		cmocka_unit_test(networks_hold_their_own_family),
		cmocka_unit_test(only_strict_forms_parse),
		cmocka_unit_test(a_socket_address_comes_back_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
