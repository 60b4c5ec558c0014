/* Builds netlink messages. The kernel, which answers them, is trusted. */
#include "base/netlink.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define ANSWER_BYTES 256 /* longer ones are cut, as only their start is read */

int netlink_open(int protocol)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
}

static void append(struct netlink *request, const void *bytes, size_t len)
{
	static const char padding[NLMSG_ALIGNTO];

	buf_add(&request->bytes, bytes, len);
	buf_add(&request->bytes, padding, NLMSG_ALIGN(len) - len);

	uint32_t message_len = (uint32_t)(request->bytes.len - request->last);
	memcpy(request->bytes.data + request->last, &message_len, sizeof(message_len));
}

void netlink_begin(struct netlink *request, unsigned type, unsigned flags, const void *header,
		   size_t len)
{
	struct nlmsghdr common = { .nlmsg_type = (uint16_t)type,
				   .nlmsg_flags = (uint16_t)(flags | NLM_F_REQUEST) };

	request->last = request->bytes.len;
	append(request, &common, sizeof(common));
	append(request, header, len);
}

void netlink_put(struct netlink *request, unsigned type, const void *value, size_t len)
{
	struct nlattr header = { (uint16_t)(sizeof(header) + len), (uint16_t)type };

	append(request, &header, sizeof(header));
	append(request, value, len);
}

void netlink_put_text(struct netlink *request, unsigned type, const char *text)
{
	netlink_put(request, type, text, strlen(text) + 1);
}

void netlink_put_be32(struct netlink *request, unsigned type, uint32_t value)
{
	uint32_t big = htobe32(value);

	netlink_put(request, type, &big, sizeof(big));
}

size_t netlink_nest(struct netlink *request, unsigned type)
{
	size_t nest = request->bytes.len;

	netlink_put(request, type | NLA_F_NESTED, "", 0);
	return nest;
}

void netlink_unnest(struct netlink *request, size_t nest)
{
	uint16_t len = (uint16_t)(request->bytes.len - nest);

	memcpy(request->bytes.data + nest, &len, sizeof(len));
}

int netlink_ask(int fd, struct netlink *request, void *header, size_t len)
{
	union {
		struct nlmsghdr common;
		char bytes[ANSWER_BYTES];
	} answer = { 0 };
	ssize_t sent = send(fd, request->bytes.data, request->bytes.len, 0);
	int code = sent < 0 ? errno : 0;

	buf_free(&request->bytes);
	/* All of them, so that none is taken for the answer to the next request. */
	while (recv(fd, &answer, sizeof(answer), 0) > 0) {
		int negative;

		memcpy(&negative, answer.bytes + sizeof(answer.common), sizeof(negative));
		if (answer.common.nlmsg_type == NLMSG_ERROR) {
			code = code ? code : -negative;
		} else if (header) {
			memcpy(header, answer.bytes + sizeof(answer.common), len);
			header = NULL;
		}
	}
	errno = code || !header ? code : ENODATA;
	return errno ? -1 : 0;
}

int netlink_tell(int fd, struct netlink *request)
{
	return netlink_ask(fd, request, NULL, 0);
}
