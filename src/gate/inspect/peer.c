/* Non-blocking reads and writes on a socket or on TLS. The other end is untrusted. */
#include "gate/inspect/peer.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "gate/inspect/tls.h"

#define READ_MAX_BYTES ((size_t)64 << 10)

bool peer_open(struct peer *peer, struct event_base *base, int fd, event_callback_fn wake,
	       void *state)
{
	peer->fd = fd;
	peer->readable = event_new(base, fd, EV_READ | EV_PERSIST, wake, state);
	peer->writable = event_new(base, fd, EV_WRITE | EV_PERSIST, wake, state);
	return peer->readable && peer->writable;
}

/* SSL_OP_IGNORE_UNEXPECTED_EOF makes both kinds of end look alike, but for this. */
static void note_alert(const SSL *ssl, int where, int alert)
{
	struct peer *peer = SSL_get_app_data(ssl);

	if (where == SSL_CB_READ_ALERT && (alert & 0xff) == SSL_AD_CLOSE_NOTIFY)
		peer->notified = true;
}

void peer_use_tls(struct peer *peer, SSL *ssl)
{
	peer->ssl = ssl;
	SSL_set_app_data(ssl, peer);
	SSL_set_info_callback(ssl, note_alert);
}

static void drop_output(struct peer *peer)
{
	if (peer->holds_secret && peer->out.data)
		explicit_bzero(peer->out.data, peer->out.cap);
	peer->holds_secret = false;
	buf_free(&peer->out);
}

void peer_close(struct peer *peer)
{
	if (peer->readable)
		event_free(peer->readable);
	if (peer->writable)
		event_free(peer->writable);
	SSL_free(peer->ssl);
	buf_free(&peer->in);
	drop_output(peer);
	*peer = (struct peer){
		.fd = -1, .in_end = ENDING_BROKEN, .out_end = ENDING_BROKEN, .out_closed = true
	};
}

/* Sorts out a call that did not succeed: it either has to wait, or its direction has ended. */
static enum ending tls_setback(struct peer *peer, int result, short *waits)
{
	switch (SSL_get_error(peer->ssl, result)) {
	case SSL_ERROR_WANT_READ:
		tls_read_socket(peer->ssl);
		/* Early bytes that are left will not make the socket readable. */
		*waits = BIO_pending(SSL_get_rbio(peer->ssl)) > 0 ? EV_WRITE : EV_READ;
		return ENDING_NONE;
	case SSL_ERROR_WANT_WRITE:
		*waits = EV_WRITE;
		return ENDING_NONE;
	case SSL_ERROR_ZERO_RETURN:
		return peer->notified ? ENDING_CLEAN : ENDING_ABRUPT;
	default:
		if (!peer->tls_error)
			peer->tls_error = ERR_peek_error();
		return ENDING_BROKEN;
	}
}

static enum ending socket_setback(short event, short *waits)
{
	if (errno != EAGAIN && errno != EINTR)
		return ENDING_BROKEN;
	*waits = event;
	return ENDING_NONE;
}

/* OpenSSL keeps its reference until the connection ends, but a new type empties the key. */
static void forget_key(EVP_PKEY *key)
{
	EVP_PKEY_set_type(key, EVP_PKEY_EC);
	EVP_PKEY_free(key);
}

static void settle(struct peer *peer)
{
	STACK_OF(X509) *chain = SSL_get_peer_cert_chain(peer->ssl);
	EVP_PKEY *key;

	/* No ticket follows to carry the ACK, for which Nagle would hold a request back 40 ms. */
	setsockopt(peer->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
	/* These are large, and never looked at again: nothing is resumed or renegotiated. */
	while (sk_X509_num(chain) > 0)
		X509_free(sk_X509_pop(chain));
	if (SSL_get_tmp_key(peer->ssl, &key))
		forget_key(key);
	if (SSL_get_peer_tmp_key(peer->ssl, &key))
		forget_key(key);
}

bool peer_handshake(struct peer *peer)
{
	if (peer->in_end || SSL_is_init_finished(peer->ssl))
		return true;
	if (peer->read_waits)
		return false;
	ERR_clear_error();

	int result = SSL_do_handshake(peer->ssl);

	if (result > 0)
		settle(peer);
	else if (tls_setback(peer, result, &peer->read_waits))
		peer->in_end = ENDING_BROKEN;
	return !peer->read_waits;
}

bool peer_fill(struct peer *peer)
{
	char bytes[READ_MAX_BYTES];
	ssize_t len;

	if (peer->in_end || peer->read_waits)
		return false;
	if (peer->ssl) {
		ERR_clear_error();
		if ((len = SSL_read(peer->ssl, bytes, sizeof(bytes))) <= 0)
			peer->in_end = tls_setback(peer, (int)len, &peer->read_waits);
	} else if ((len = recv(peer->fd, bytes, sizeof(bytes), 0)) <= 0) {
		peer->in_end = len ? socket_setback(EV_READ, &peer->read_waits) : ENDING_CLEAN;
	}
	if (len > 0)
		buf_add(&peer->in, bytes, (size_t)len);
	return !peer->read_waits;
}

static void write_once(struct peer *peer)
{
	enum ending ending = ENDING_NONE;
	ssize_t len;

	if (peer->ssl) {
		ERR_clear_error();
		if ((len = SSL_write(peer->ssl, peer->out.data, (int)peer->out.len)) <= 0)
			ending = tls_setback(peer, (int)len, &peer->write_waits);
	} else if ((len = send(peer->fd, peer->out.data, peer->out.len, MSG_NOSIGNAL)) < 0) {
		ending = socket_setback(EV_WRITE, &peer->write_waits);
	}
	if (len > 0)
		buf_consume(&peer->out, (size_t)len);
	if (ending)
		peer->out_end = ENDING_BROKEN;
}

static void close_output(struct peer *peer)
{
	if (peer->ssl && peer->out_end == ENDING_CLEAN && peer->in_end != ENDING_BROKEN) {
		ERR_clear_error();
		int result = SSL_shutdown(peer->ssl);

		if (result < 0 && !tls_setback(peer, result, &peer->write_waits))
			return;
	}
	shutdown(peer->fd, SHUT_WR);
	peer->out_closed = true;
}

bool peer_flush(struct peer *peer)
{
	if (peer->out.len && (peer->out_closed || peer->out_end == ENDING_BROKEN)) {
		drop_output(peer);
		return true;
	}
	if (peer->write_waits || peer->out_closed || (!peer->out.len && !peer->out_end))
		return false;
	if (peer->out.len)
		write_once(peer);
	else
		close_output(peer);
	return !peer->write_waits;
}

void peer_end(struct peer *peer, enum ending ending)
{
	if (!peer->out_end)
		peer->out_end = ending;
}

void peer_wake(struct peer *peer, short events)
{
	if (peer->read_waits & events)
		peer->read_waits = 0;
	if (peer->write_waits & events)
		peer->write_waits = 0;
}

static void watch(struct event *event, bool wanted)
{
	if (event && wanted)
		event_add(event, NULL);
	else if (event)
		event_del(event);
}

void peer_sleep(struct peer *peer)
{
	watch(peer->readable, (peer->read_waits | peer->write_waits) & EV_READ);
	watch(peer->writable, (peer->read_waits | peer->write_waits) & EV_WRITE);
	if (!peer->in.len)
		buf_free(&peer->in);
	if (!peer->out.len)
		drop_output(peer);
}
