/* Descriptors on their way over. The peer is untrusted: it may pass only what its role needs. */
#include "bridge/strand.h"

static const struct {
	enum bridge_side from;
	enum strand_kind parent, kind;
} allowed[] = {
	{ BRIDGE_NEAR, STRAND_UNIX, STRAND_UNIX },    /* the link, a client, a service's stream */
	{ BRIDGE_NEAR, STRAND_UNIX, STRAND_INPUT },   /* standard input, a configuration */
	{ BRIDGE_FAR, STRAND_UNIX, STRAND_PACKETS },  /* an outlet */
	{ BRIDGE_FAR, STRAND_UNIX, STRAND_TCP },      /* a connection to a port inside */
	{ BRIDGE_FAR, STRAND_UNIX, STRAND_LISTENER }, /* for the SSH agent */
	{ BRIDGE_FAR, STRAND_PACKETS, STRAND_TCP },   /* a command's connection */
	{ BRIDGE_FAR, STRAND_LISTENER, STRAND_UNIX },
};

/* With STRAND_NONE, whether anything at all. Nothing nests in a command's own connection. */
bool strand_may_pass(const struct strand *parent, enum bridge_side from, enum strand_kind kind)
{
	if (parent->kind == STRAND_UNIX && strand_opener(parent->id) == BRIDGE_FAR)
		return false;
	array_each(rule, allowed)
		if (rule->from == from && rule->parent == parent->kind &&
		    (rule->kind == kind || kind == STRAND_NONE))
			return true;
	return false;
}

void strand_pass(struct strand *parent, int fd)
{
	struct bridge *bridge = parent->bridge;
	enum strand_kind kind = stand_in_kind_of(fd);
	uint32_t id = 2 + bridge->side;

	while (id < STRAND_IDS && bridge->strands[id])
		id += 2;
	if (id >= STRAND_IDS || !strand_may_pass(parent, bridge->side, kind))
		kind = STRAND_NONE;
	strand_say(parent,
		   (struct frame){ .type = FRAME_PASS,
				   .number = pass_number(kind, kind == STRAND_NONE ? 0 : id) });
	if (kind == STRAND_NONE)
		close(fd);
	else
		strand_open(bridge, id, kind, fd);
}

static int connect_through(struct strand *listener)
{
	struct stand_in_maker *maker = listener->bridge->maker;
	int fd = maker->connect(maker, listener->fd);

	if (fd < 0 && errno == ECONNREFUSED) {
		listener->hung_up = true;
		strand_wake(listener, false);
	}
	return fd;
}

/* Gives our end. Out of descriptors the message goes on without, as the kernel would have it. */
static int make_end(struct strand *parent, enum strand_kind kind)
{
	if (parent->fd < 0 || parent->unwritable)
		return -1;
	if (parent->kind == STRAND_LISTENER)
		return kind == STRAND_NONE ? -1 : connect_through(parent);
	if (parent->bridge->waiting_fds == STRANDS_MAX)
		return -1;

	struct stand_in pair = parent->bridge->maker->make(parent->bridge->maker, kind);
	if (pair.theirs >= 0) {
		parent->arriving.fds[parent->arriving.count++] = pair.theirs;
		parent->bridge->waiting_fds++;
	}
	return pair.ours;
}

int strand_receive_pass(struct strand *parent, uint32_t number, struct err *err)
{
	struct bridge *bridge = parent->bridge;
	enum bridge_side from = bridge->side == BRIDGE_NEAR ? BRIDGE_FAR : BRIDGE_NEAR;
	uint32_t kind = number >> 16, id = number & UINT16_MAX;

	if (kind >= STRAND_KINDS || !strand_may_pass(parent, from, kind))
		return fail(err, 0, "it passes a kind of descriptor that it may not");
	if (parent->arriving.count == CHANNEL_FDS_MAX)
		return fail(err, 0, "it passes too many descriptors at once");
	if (kind != STRAND_NONE &&
	    (id >= STRAND_IDS || strand_opener(id) != from || bridge->strands[id]))
		return fail(err, 0, "it opens a stream under a number that is not free for it");

	int fd = make_end(parent, kind);
	if (kind != STRAND_NONE)
		strand_open(bridge, id, kind, fd);
	return 0;
}
