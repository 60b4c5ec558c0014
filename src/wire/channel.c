/* Frames on a socket. The peer is untrusted: lengths and descriptors are capped. */
#include "wire/channel.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/scope.h"
#include "wire/codec.h"
#include "wire/rights.h"

#define HEADER_BYTES 12
#define READ_BYTES 65536

static void header_codec(struct codec *codec, struct message *message)
{
	uint32_t len = (uint32_t)message->len;

	codec_u32(codec, &message->type);
	codec_u32(codec, &message->number);
	codec_u32(codec, &len);
	message->len = len;
}

void channel_send(struct channel *channel, enum message_type type, uint32_t number,
		  const void *payload, size_t len)
{
	struct codec codec = codec_writer(&channel->out);

	header_codec(&codec, &(struct message){ .type = type, .number = number, .len = len });
	buf_add(&channel->out, payload, len);
}

static void write_some(struct channel *channel, const int *fds, size_t fd_count, int flags)
{
	ssize_t sent =
		rights_send(channel->fd, channel->out.data, channel->out.len, fds, fd_count, flags);

	if (sent >= 0) {
		buf_consume(&channel->out, (size_t)sent);
	} else if (errno != EAGAIN || !(flags & MSG_DONTWAIT)) {
		/*
		 * Frames are lost, so the peer must see the end. Its last words can still be read.
		 */
		shutdown(channel->fd, SHUT_WR);
		buf_consume(&channel->out, channel->out.len);
	}
}

void channel_flush(struct channel *channel)
{
	while (channel->out.len)
		write_some(channel, NULL, 0, 0);
}

void channel_send_fds(struct channel *channel, enum message_type type, const void *payload,
		      size_t len, const int *fds, size_t fd_count)
{
	channel_send(channel, type, (uint32_t)fd_count, payload, len);
	write_some(channel, fds, fd_count, 0);
	channel_flush(channel);
}

int channel_offer_fd(struct channel *channel, enum message_type type, int fd)
{
	channel_send(channel, type, 1, NULL, 0);
	write_some(channel, &fd, 1, MSG_DONTWAIT);
	if (!channel->out.len)
		return 0;
	/* So short a message goes whole or not at all. */
	buf_consume(&channel->out, channel->out.len);
	errno = EAGAIN;
	return -1;
}

void channel_send_failure(struct channel *channel, enum failure failure, const struct err *err)
{
	channel_send(channel, MESSAGE_FAILED, failure, err->text, strlen(err->text));
	channel_flush(channel);
}

static void read_some(struct channel *channel)
{
	buf_consume(&channel->in, channel->taken);
	channel->taken = 0;

	ssize_t got = rights_receive(channel->fd, buf_reserve(&channel->in, READ_BYTES), READ_BYTES,
				     channel->takes_fds ? channel->fds : NULL, &channel->fd_count);
	if (got > 0)
		buf_commit(&channel->in, (size_t)got);
	else if (got == 0 || (errno != EAGAIN && errno != EINTR))
		channel->closed = true;
}

short channel_events(const struct channel *channel)
{
	return channel->out.len ? POLLIN | POLLOUT : POLLIN;
}

struct pollfd channel_poll(const struct channel *channel)
{
	return (struct pollfd){ channel->closed ? -1 : channel->fd, channel_events(channel), 0 };
}

void channel_transfer(struct channel *channel, short revents)
{
	if (channel->out.len)
		write_some(channel, NULL, 0, MSG_DONTWAIT);
	/* It grants credit, or asks, and reads nothing. */
	channel->closed |= channel->out.len > CHANNEL_UNREAD_MAX;
	if (!channel->closed && revents & ~POLLOUT)
		read_some(channel);
}

bool channel_next(struct channel *channel, struct message *message)
{
	size_t waiting = channel->in.len - channel->taken;

	if (waiting < HEADER_BYTES)
		return false;

	struct codec codec = codec_reader(NULL, channel->in.data + channel->taken, HEADER_BYTES);
	*message = (struct message){ 0 };
	header_codec(&codec, message);
	if (message->len > CHANNEL_PAYLOAD_MAX)
		channel->closed = true;
	if (message->len > CHANNEL_PAYLOAD_MAX || message->len > waiting - HEADER_BYTES)
		return false;
	message->payload = codec.at;
	channel->taken += HEADER_BYTES + message->len;
	return true;
}

bool channel_wait(struct channel *channel, uint64_t deadline_ms, struct message *message)
{
	channel_transfer(channel, 0);
	while (!channel_next(channel, message)) {
		struct pollfd ready = { .fd = channel->fd, .events = channel_events(channel) };

		if (channel->closed || poll(&ready, 1, clock_wait_ms(deadline_ms)) == 0)
			return false;
		channel_transfer(channel, ready.revents);
	}
	return true;
}

static bool take_out_of_turn(struct channel *channel, enum message_type type, struct buf *payload)
{
	size_t first = channel->taken;
	struct message message;
	bool found = false;

	while (!found && channel_next(channel, &message))
		found = message.type == type;
	if (found) {
		size_t frame_len = HEADER_BYTES + message.len;
		char *skipped = channel->in.data + first;

		buf_add(payload, message.payload, message.len);
		first += frame_len;
		memmove(skipped + frame_len, skipped, channel->taken - first);
	}
	channel->taken = first;
	return found;
}

bool channel_wait_for(struct channel *channel, enum message_type type, uint64_t deadline_ms,
		      struct buf *payload)
{
	while (!take_out_of_turn(channel, type, payload)) {
		struct pollfd ready = channel_poll(channel);

		/* A peer that says all else instead must not fill our memory. */
		channel->closed |= channel->in.len > 2 * CHANNEL_PAYLOAD_MAX;
		if (channel->closed || !clock_wait_ms(deadline_ms))
			return false;
		poll(&ready, 1, clock_wait_ms(deadline_ms));
		channel_transfer(channel, ready.revents);
	}
	return true;
}

int channel_take_fd(struct channel *channel)
{
	if (!channel->fd_count)
		return -1;

	int fd = channel->fds[0];
	memmove(channel->fds, channel->fds + 1, --channel->fd_count * sizeof(int));
	return fd;
}

void channel_close(struct channel *channel)
{
	while (channel->fd_count)
		close(channel_take_fd(channel));
	close_fd(&channel->fd);
	buf_free(&channel->in);
	buf_free(&channel->out);
	*channel = (struct channel){ .fd = -1, .closed = true };
}
