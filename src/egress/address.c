/* Reads and classifies addresses, which come from rules, from DNS and from the sandbox. */
#include "egress/address.h"

#include <arpa/inet.h>

#include "base/text.h"

#define ALL_BITS 128
#define MAPPED_BITS 96
#define V4_AT 12

/* clang-format off */
#define V4(a, b, c, d, bits) { { { [10] = 0xff, 0xff, a, b, c, d } }, MAPPED_BITS + (bits) }
#define V6(bits, ...) { { { __VA_ARGS__ } }, bits }

#define MAPPED      V4(0, 0, 0, 0, 0)
#define COMPATIBLE  V6(96, 0)
#define TRANSLATED  V6(96, [8] = 0xff, 0xff)
#define NAT64       V6(96, 0, 0x64, 0xff, 0x9b)
#define NAT64_LOCAL V6(48, 0, 0x64, 0xff, 0x9b, 0, 1)

/* The first that fits counts. The rest of IPv6 is unassigned or multicast. */
static const struct {
	struct network network;
	enum address_class class;
} ranges[] = {
	{ V4(0, 0, 0, 0, 8),           ADDRESS_UNROUTABLE },
	{ V4(224, 0, 0, 0, 3),         ADDRESS_UNROUTABLE },
	{ V4(127, 0, 0, 0, 8),         ADDRESS_LOOPBACK },
	{ V4(169, 254, 0, 0, 16),      ADDRESS_LINK_LOCAL },
	{ V4(100, 100, 100, 200, 32),  ADDRESS_LINK_LOCAL }, /* Alibaba */
	{ V4(168, 63, 129, 16, 32),    ADDRESS_LINK_LOCAL }, /* Azure */
	{ V4(192, 0, 0, 192, 32),      ADDRESS_LINK_LOCAL }, /* Oracle */
	{ V4(10, 0, 0, 0, 8),          ADDRESS_PRIVATE },
	{ V4(100, 64, 0, 0, 10),       ADDRESS_PRIVATE },
	{ V4(172, 16, 0, 0, 12),       ADDRESS_PRIVATE },
	{ V4(192, 0, 0, 0, 24),        ADDRESS_PRIVATE },
	{ V4(192, 168, 0, 0, 16),      ADDRESS_PRIVATE },
	{ MAPPED,                      ADDRESS_PUBLIC },

	{ V6(128, 0),                  ADDRESS_UNROUTABLE },
	{ V6(8, 0xff),                 ADDRESS_UNROUTABLE },
	{ V6(128, [15] = 1),           ADDRESS_LOOPBACK },
	{ V6(10, 0xfe, 0x80),          ADDRESS_LINK_LOCAL },
	/* Amazon, Google, Oracle, Akamai and Scaleway. */
	{ V6(112, 0xfd, 0, 0x0e, 0xc2),                          ADDRESS_LINK_LOCAL },
	{ V6(128, 0xfd, 0x20, 0, 0xce, [14] = 0x02, 0x54),       ADDRESS_LINK_LOCAL },
	{ V6(128, 0xfd, 0, 0, 0xc1, [12] = 169, 254, 169, 254),  ADDRESS_LINK_LOCAL },
	{ V6(128, 0xfd, 0, 169, 254, 169, 254, [15] = 1),        ADDRESS_LINK_LOCAL },
	{ V6(128, 0xfd, 0, 0, 0x42, [15] = 0x42),                ADDRESS_LINK_LOCAL },
	{ V6(7, 0xfc),                 ADDRESS_PRIVATE },
	{ V6(10, 0xfe, 0xc0),          ADDRESS_PRIVATE },
	{ V6(3, 0x20),                 ADDRESS_PUBLIC },
	/* As good as the IPv4 address in them. */
	{ COMPATIBLE,                  ADDRESS_PUBLIC },
	{ TRANSLATED,                  ADDRESS_PUBLIC },
	{ NAT64,                       ADDRESS_PUBLIC },
	{ NAT64_LOCAL,                 ADDRESS_PUBLIC },
};

static const struct network mapped = MAPPED, nat64_local = NAT64_LOCAL;
static const struct network ending_in_v4[] = { COMPATIBLE, TRANSLATED, NAT64 };
static const struct network six_to_four = V6(16, 0x20, 0x02), teredo = V6(32, 0x20, 0x01);
static const struct network unspecified_or_loopback = V6(127, 0);
/* clang-format on */

static struct address masked(const struct address *address, uint32_t bits)
{
	struct address first = { 0 };

	memcpy(first.bytes, address->bytes, bits / 8);
	if (bits % 8)
		first.bytes[bits / 8] = (uint8_t)(address->bytes[bits / 8] & 0xff00 >> bits % 8);
	return first;
}

static struct address from_v4(const void *bytes)
{
	struct address address = mapped.first;

	memcpy(address.bytes + V4_AT, bytes, 4);
	return address;
}

bool address_is_v4(const struct address *address)
{
	return memcmp(address->bytes, mapped.first.bytes, V4_AT) == 0;
}

bool address_equal(const struct address *left, const struct address *right)
{
	return memcmp(left->bytes, right->bytes, sizeof(left->bytes)) == 0;
}

bool address_parse(const char *text, struct address *address)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, address->bytes) == 1;
	*address = from_v4(&v4);
	return true;
}

const char *address_text(struct arena *arena, const struct address *address)
{
	char text[INET6_ADDRSTRLEN] = "";

	if (address_is_v4(address))
		inet_ntop(AF_INET, address->bytes + V4_AT, text, sizeof(text));
	else
		inet_ntop(AF_INET6, address->bytes, text, sizeof(text));
	return arena_strdup(arena, text);
}

bool address_from_socket(const struct sockaddr *socket, struct address *address, uint32_t *port)
{
	union socket_address copy;

	if (socket->sa_family == AF_INET) {
		memcpy(&copy, socket, sizeof(copy.v4));
		*address = from_v4(&copy.v4.sin_addr);
	} else if (socket->sa_family == AF_INET6) {
		memcpy(&copy, socket, sizeof(copy.v6));
		memcpy(address->bytes, &copy.v6.sin6_addr, sizeof(address->bytes));
	} else {
		return false;
	}
	if (port)
		*port = ntohs(socket->sa_family == AF_INET ? copy.v4.sin_port : copy.v6.sin6_port);
	return true;
}

socklen_t address_to_socket(const struct address *address, uint32_t port,
			    union socket_address *socket)
{
	memset(socket, 0, sizeof(*socket));
	if (address_is_v4(address)) {
		socket->v4.sin_family = AF_INET;
		socket->v4.sin_port = htons((uint16_t)port);
		memcpy(&socket->v4.sin_addr, address->bytes + V4_AT, 4);
		return sizeof(socket->v4);
	}
	socket->v6.sin6_family = AF_INET6;
	socket->v6.sin6_port = htons((uint16_t)port);
	memcpy(&socket->v6.sin6_addr, address->bytes, sizeof(address->bytes));
	return sizeof(socket->v6);
}

static enum address_class class_of_range(const struct network *network, enum address_class rest)
{
	array_each(range, ranges)
		if (range->network.prefix_bits <= network->prefix_bits &&
		    network_contains(&range->network, &network->first))
			return range->class;
	return rest;
}

static enum address_class class_alone(const struct address *address)
{
	return class_of_range(&(struct network){ *address, ALL_BITS }, ADDRESS_UNROUTABLE);
}

/*
 * RFC 6052 puts the address after a prefix of 48, 56, 64 or 96 bits, and only the translator knows
 * which. The zeros at the end tell, but a translator ignores them, so an earlier place that holds
 * a forbidden address counts too.
 */
static size_t embedded_by_local_nat64(const struct address *address, struct address embedded[2])
{
	static const uint8_t places[][4] = {
		{ 6, 7, 9, 10 }, { 7, 9, 10, 11 }, { 9, 10, 11, 12 }, { 12, 13, 14, 15 }
	};
	const uint8_t *bytes = address->bytes;
	size_t count = 1;

	array_each(place, places) {
		const uint8_t *at = *place;
		struct address head = masked(address, (at[3] + 1U) * 8);

		embedded[0] = from_v4(
			(uint8_t[]){ bytes[at[0]], bytes[at[1]], bytes[at[2]], bytes[at[3]] });
		if (address_equal(&head, address))
			break;

		enum address_class class = class_alone(&embedded[0]);
		if (class == ADDRESS_LOOPBACK || class == ADDRESS_LINK_LOCAL) {
			embedded[1] = embedded[0];
			count = 2;
		}
	}
	return count;
}

static bool ends_in_v4(const struct address *address)
{
	const uint8_t *id = address->bytes + 8;

	array_each(network, ending_in_v4)
		if (network_contains(network, address))
			return !network_contains(&unspecified_or_loopback, address);
	/* ISATAP, whatever the universal and group bits say. */
	return (id[0] & ~3) == 0 && id[1] == 0 && id[2] == 0x5e && id[3] == 0xfe;
}

size_t address_embedded(const struct address *address, struct address embedded[2])
{
	size_t count = 0;

	if (network_contains(&nat64_local, address))
		return embedded_by_local_nat64(address, embedded);
	if (network_contains(&teredo, address)) {
		embedded[0] = from_v4(address->bytes + 4);
		embedded[1] = from_v4(address->bytes + V4_AT);
		for (size_t i = V4_AT; i < sizeof(address->bytes); i++)
			embedded[1].bytes[i] ^= 0xff;
		return 2;
	}
	if (network_contains(&six_to_four, address))
		embedded[count++] = from_v4(address->bytes + 2);
	if (ends_in_v4(address))
		embedded[count++] = from_v4(address->bytes + V4_AT);
	return count;
}

enum address_class address_classify(const struct address *address)
{
	enum address_class lowest = class_alone(address);
	struct address embedded[2];

	for (size_t i = address_embedded(address, embedded); i > 0; i--) {
		enum address_class class = class_alone(&embedded[i - 1]);

		if (class < lowest)
			lowest = class;
	}
	return lowest;
}

bool network_parse(const char *text, struct network *network)
{
	size_t len = strcspn(text, "/");
	char head[INET6_ADDRSTRLEN] = "";
	struct address address;

	if (len >= sizeof(head))
		return false;
	memcpy(head, text, len);

	uint64_t most = strchr(head, ':') ? ALL_BITS : ALL_BITS - MAPPED_BITS, bits = most;
	if (!address_parse(head, &address) ||
	    (text[len] && (!text_to_u64(text + len + 1, &bits) || bits > most)))
		return false;
	network->prefix_bits = (uint32_t)(ALL_BITS - most + bits);
	network->first = masked(&address, network->prefix_bits);
	return true;
}

const char *network_text(struct arena *arena, const struct network *network)
{
	const char *first = address_text(arena, &network->first);

	if (network->prefix_bits == ALL_BITS)
		return first;
	return arena_printf(arena, "%s/%u", first,
			    network->prefix_bits -
				    (address_is_v4(&network->first) ? MAPPED_BITS : 0));
}

enum address_class network_classify(const struct network *network)
{
	if (network->prefix_bits == ALL_BITS)
		return address_classify(&network->first);
	return class_of_range(network, ADDRESS_PUBLIC);
}

bool network_contains(const struct network *network, const struct address *address)
{
	struct address first = masked(address, network->prefix_bits);

	return address_is_v4(address) == address_is_v4(&network->first) &&
	       address_equal(&first, &network->first);
}
