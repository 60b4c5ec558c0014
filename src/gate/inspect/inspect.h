/* The stage that reads HTTP/1, in the clear or inside TLS that the gate terminates. */
#pragma once

#include "gate/conn.h"

/*
 * Makes the sandbox's certificate authority, whose key stays in this process, and gives its
 * certificate as PEM. It runs before the gate confines itself, and before the command starts.
 */
int inspect_prepare_tls(struct gate *gate, struct buf *certificate, struct err *err);

/* Each takes over an allowed, dialled connection whose `early` bytes begin that protocol. */
void inspect_http(struct conn *conn);
/* `server_name` is from the ClientHello, or NULL; decide_claimed_name() has passed it. */
void inspect_tls(struct conn *conn, const char *server_name);
