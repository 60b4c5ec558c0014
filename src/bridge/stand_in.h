/* Tells what a descriptor is, and makes one like it whose other end a bridge can hold. */
#pragma once

enum strand_kind {
	STRAND_NONE, /* what cannot be carried; it has no id */
	STRAND_UNIX,
	STRAND_PACKETS,
	STRAND_TCP,
	STRAND_LISTENER,
	STRAND_INPUT,
	STRAND_KINDS
};

struct stand_in {
	int ours, theirs;
};

#define NO_STAND_IN ((struct stand_in){ -1, -1 })

/* All that a bridge needs beyond descriptors that it has, so that another process can do it. */
struct stand_in_maker {
	/* Both are -1 after a failure, and `ours` is for STRAND_NONE. */
	struct stand_in (*make)(struct stand_in_maker *maker, enum strand_kind kind);
	/* Connects to the stand-in of a listener, given our end of it. Sets errno. */
	int (*connect)(struct stand_in_maker *maker, int ours);
};

/* The maker that does it in this process. */
struct stand_ins {
	struct stand_in_maker maker;
	int private_dir;  /* that no sandbox sees; a listener has a name in it for a moment */
	int tcp_listener; /* -1 until TCP is asked for, and then the owner's to close */
};

#define STAND_INS(dir) ((struct stand_ins){ { stand_in_make, stand_in_connect }, dir, -1 })

enum strand_kind stand_in_kind_of(int fd);
struct stand_in stand_in_make(struct stand_in_maker *maker, enum strand_kind kind);
int stand_in_connect(struct stand_in_maker *maker, int ours);
