/* The two TLS ends of a terminated connection. A host is a canonical name or an address. */
#pragma once

#include <openssl/ssl.h>

#include "gate/gate.h"

/* Plays `host` to a client whose first bytes, `early`, were read already. NULL on failure. */
SSL *tls_accept(struct tls *tls, int fd, const struct buf *early, const char *host);
/* Asks the server for `host`, and believes it only with a certificate for `identity`. */
SSL *tls_connect(struct tls *tls, int fd, const char *host, const char *identity);
/* To be called whenever OpenSSL wants to read: once `early` is used up, the socket follows. */
void tls_read_socket(SSL *ssl);

/* Why a handshake failed, and what to do. `error` is OpenSSL's, or 0 if the peer just left. */
const char *tls_explain_client(struct arena *arena, unsigned long error);
const char *tls_explain_server(struct arena *arena, const SSL *ssl, unsigned long error);
