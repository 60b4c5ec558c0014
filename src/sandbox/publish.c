/* Listens on the host's loopback, and on no other interface. The ports are the user's. */
#include "sandbox/publish.h"

#include <string.h>

#include "base/scope.h"

static int publish(struct keeper *keeper, struct port_pair pair, struct err *err)
{
	autoclose int v4 = loopback_listen(AF_INET, pair.host);
	union socket_address bound = { 0 };
	bool chosen = !pair.host;

	if (v4 < 0 || getsockname(v4, &bound.any, &(socklen_t){ sizeof(bound) }) < 0)
		return fail(
			err, 0,
			"--publish: cannot listen on 127.0.0.1:%u: %s; name another port of the "
			"host, or let hutch pick one with --publish 0:%u",
			pair.host, strerror(errno), pair.inside);
	pair.host = ntohs(bound.v4.sin_port);
	vec_push(keeper->arena, &keeper->result->published, pair);

	/* "localhost" may mean ::1 to a browser. IPv6 may also be switched off. */
	autoclose int v6 = loopback_listen(AF_INET6, pair.host);
	listener_send(&keeper->gateway.gate,
		      &(struct listener){ LISTENER_PUBLISHED, pair.inside, v4 });
	if (v6 >= 0)
		listener_send(&keeper->gateway.gate,
			      &(struct listener){ LISTENER_PUBLISHED, pair.inside, v6 });
	/* Nothing else tells which port was picked, so --quiet does not hide that. */
	keeper_say(keeper, chosen ? VOICE_WARNING : VOICE_TERMINAL_NOTICE,
		   arena_printf(keeper->arena, "port %u is published at 127.0.0.1:%u", pair.inside,
				pair.host));
	return 0;
}

int publish_ports(struct keeper *keeper, struct err *err)
{
	vec_each(pair, &keeper->plan.published)
		if (publish(keeper, *pair, err) < 0)
			return -1;
	return 0;
}
