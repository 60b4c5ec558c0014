/* The state of hutch-gate, shared by its parts. One thread runs all of it but the lookups. */
#pragma once

#include <event2/event.h>

#include "egress/decide.h"
#include "wire/gate.h"

#define GATE_CONNECTIONS_MAX 4096
#define GATE_HANDSHAKE_S 30 /* from the first byte of a TLS handshake or an HTTP head to its last \
			     */
#define GATE_HEAD_MAX_BYTES ((size_t)64 << 10)

struct gate {
	struct event_base *base;
	struct arena arena; /* lasts as long as the gate */
	struct gate_setup setup;
	/* Replaced when the user changes them, so nothing may point into them across events. */
	struct arena rules_arena;
	struct egress_rules rules;

	struct tls *tls; /* NULL unless the rules needed an authority at the start */
	struct pipes *pipes;
	struct conn *conns;
	size_t conn_count;
};

/* Stamps the event and sends it to the keeper, with its text cut to a bounded length. */
void gate_report(struct gate *gate, struct egress_event event);
