/* Sets up OpenSSL for both ends of a terminated connection. Neither peer is trusted. */
#include "gate/inspect/tls.h"

#include <openssl/err.h>

#include "gate/inspect/anchors.h"
#include "gate/inspect/authority.h"
#include "gate/inspect/inspect.h"

struct tls {
	struct authority authority;
	struct anchors anchors;
	SSL_CTX *to_clients,
		*to_servers; /* made on first use, which keeps them out of the launch */
};

static const unsigned char protocols_accepted[] = "\x08http/1.1\x08http/1.0";
static const unsigned char protocols_offered[] = "\x08http/1.1";

int inspect_prepare_tls(struct gate *gate, struct buf *certificate, struct err *err)
{
	struct tls *tls = arena_alloc(&gate->arena, sizeof(*tls));

	if (authority_create(&tls->authority, certificate, err) < 0)
		return -1;
	anchors_read(&gate->arena, &gate->setup, &tls->anchors);
	gate->tls = tls;
	return 0;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
			   const unsigned char *offered, unsigned offered_len, void *unused)
{
	unsigned char *match;

	(void)ssl;
	(void)unused;
	if (SSL_select_next_proto(&match, chosen_len, protocols_accepted,
				  sizeof(protocols_accepted) - 1, offered,
				  offered_len) != OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	*chosen = match;
	return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
			 !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))) {
		SSL_CTX_free(context);
		return NULL;
	}
	/* An end without close_notify must not be fatal: the other direction may still be open. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_NO_AUTO_CHAIN);
	/* Else a peer that sends only records without data could keep one read going for ever. */
	SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

static bool attach_early(SSL *ssl, const struct buf *early)
{
	BIO *memory = BIO_new(BIO_s_mem());

	if (!memory)
		return false;
	SSL_set0_rbio(ssl, memory);
	return BIO_write(memory, buf_text(early), (int)early->len) == (int)early->len;
}

void tls_read_socket(SSL *ssl)
{
	BIO *socket = SSL_get_wbio(ssl);

	if (SSL_get_rbio(ssl) != socket && BIO_pending(SSL_get_rbio(ssl)) == 0 &&
	    BIO_up_ref(socket))
		SSL_set0_rbio(ssl, socket);
}

SSL *tls_accept(struct tls *tls, int fd, const struct buf *early, const char *host)
{
	if (!tls->to_clients && (tls->to_clients = new_context(TLS_server_method())))
		SSL_CTX_set_alpn_select_cb(tls->to_clients, choose_protocol, NULL);

	X509 *leaf = authority_leaf(&tls->authority, host);
	SSL *ssl = SSL_new(tls->to_clients);

	if (!leaf || !ssl || !SSL_use_cert_and_key(ssl, leaf, tls->authority.leaf_key, NULL, 1) ||
	    !SSL_set_wfd(ssl, fd) || !attach_early(ssl, early)) {
		SSL_free(ssl);
		return NULL;
	}
	SSL_set_accept_state(ssl);
	return ssl;
}

static bool expect_identity(SSL *ssl, const char *identity)
{
	struct address address;

	if (address_parse(identity, &address))
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), identity);
	return X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), identity, 0);
}

SSL *tls_connect(struct tls *tls, int fd, const char *host, const char *identity)
{
	struct address address;

	if (!tls->to_servers && (tls->to_servers = new_context(TLS_client_method())))
		anchors_attach(&tls->anchors, tls->to_servers);

	SSL *ssl = SSL_new(tls->to_servers);

	if (!ssl || !SSL_set_fd(ssl, fd) || !expect_identity(ssl, identity) ||
	    SSL_set_alpn_protos(ssl, protocols_offered, sizeof(protocols_offered) - 1) != 0 ||
	    (!address_parse(host, &address) && !SSL_set_tlsext_host_name(ssl, host))) {
		SSL_free(ssl);
		return NULL;
	}
	SSL_set_connect_state(ssl);
	return ssl;
}

static const char *reason_of(unsigned long error)
{
	return ERR_reason_error_string(error) ?: "the connection ended";
}

const char *tls_explain_client(struct arena *arena, unsigned long error)
{
	switch (ERR_GET_REASON(error)) {
	case SSL_R_NO_APPLICATION_PROTOCOL:
		return "the client does not offer HTTP/1.1, which request rules and secrets need";
	case SSL_R_UNSUPPORTED_PROTOCOL:
	case SSL_R_NO_SHARED_CIPHER:
	case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
		return "the client does not offer TLS 1.2 or later with an ECDSA certificate";
	default:
		return arena_printf(arena,
				    "the client gave up the TLS handshake (%s); if it has its own "
				    "list of authorities, point it at the sandbox's $SSL_CERT_FILE",
				    reason_of(error));
	}
}

const char *tls_explain_server(struct arena *arena, const SSL *ssl, unsigned long error)
{
	long result = SSL_get_verify_result(ssl);
	const char *fix =
		"if its authority is yours, name it in SSL_CERT_FILE when you start hutch";

	if (result == X509_V_OK)
		return arena_printf(arena, "TLS with the server failed: %s", reason_of(error));
	if (result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH)
		fix = "use a name that the certificate lists";
	if (result == X509_V_ERR_CERT_HAS_EXPIRED || result == X509_V_ERR_CERT_NOT_YET_VALID)
		fix = "check this machine's clock, or have the certificate renewed";
	return arena_printf(arena, "the server's certificate is not trusted (%s); %s",
			    X509_verify_cert_error_string(result), fix);
}
