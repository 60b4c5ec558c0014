/* IP addresses of both families as one type, and what kind of place each leads to. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/arena.h"

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d. */
struct address {
	uint8_t bytes[16];
};

struct network {
	struct address first;
	uint32_t prefix_bits; /* of all 128 */
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

enum address_class {
	ADDRESS_UNROUTABLE, /* unspecified, multicast, broadcast, reserved */
	ADDRESS_LOOPBACK,
	ADDRESS_LINK_LOCAL, /* and the clouds' metadata services outside that range */
	ADDRESS_PRIVATE,    /* RFC 1918, CGNAT, ULA */
	ADDRESS_PUBLIC,
};

bool address_is_v4(const struct address *address);
bool address_equal(const struct address *left, const struct address *right);
/* The strict forms of inet_pton(), without brackets or a zone. */
bool address_parse(const char *text, struct address *address);
/* IPv4 dotted, IPv6 without brackets. */
const char *address_text(struct arena *arena, const struct address *address);
bool address_from_socket(const struct sockaddr *socket, struct address *address, uint32_t *port);
socklen_t address_to_socket(const struct address *address, uint32_t port,
			    union socket_address *socket);

/*
 * The IPv4 addresses that an IPv6 one carries (compatible, translated, NAT64, 6to4, Teredo,
 * ISATAP), and their count.
 */
size_t address_embedded(const struct address *address, struct address embedded[2]);
/* The lowest class of the address and of those that it carries. */
enum address_class address_classify(const struct address *address);

/* An address, or ADDRESS/BITS. */
bool network_parse(const char *text, struct network *network);
/* Text that parses to the same network again, without brackets. */
const char *network_text(struct arena *arena, const struct network *network);
/* The class that all of a network lies in or below. One that spans several counts as public. */
enum address_class network_classify(const struct network *network);
/* An IPv6 network holds no IPv4 address, not even ::/0. */
bool network_contains(const struct network *network, const struct address *address);
