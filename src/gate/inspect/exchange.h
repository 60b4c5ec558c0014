/* What the two halves of an exchange share. */
#pragma once

#include "gate/inspect/session.h"

#define BAD_REQUEST "400 Bad Request"
#define FORBIDDEN "403 Forbidden"
#define TIMEOUT "408 Request Timeout"
#define HEAD_TOO_LARGE "431 Request Header Fields Too Large"
#define BAD_GATEWAY "502 Bad Gateway"

/* Like exchange_step(), for the request and for the response. */
bool outbound_step(struct session *session);
bool inbound_step(struct session *session);

void exchange_begin_body(struct session *session, struct http_message *message,
			 enum framing framing, uint64_t length);
/* `secrets` names those that were put in, or is NULL. */
void exchange_report(const struct session *session, struct verdict verdict, const char *secrets);
/* Answers in the server's place, and ends the connection. */
void exchange_answer(struct session *session, const char *status, struct verdict verdict);
/* Reports and answers; or resets, if a response has begun. */
void exchange_refuse(struct session *session, const char *status, struct verdict verdict);
struct verdict server_failure(const char *detail);
