/*
 * What hutch needs of a place that it shares no kernel with: a cluster, or a virtual machine. Such
 * a driver gets the anchor (init/anchor.h) running there, and hands back a byte stream to it. All
 * that comes from there is untrusted.
 */
#pragma once

#include <jansson.h>

#include "plan/guest/guest.h"
#include "plan/host.h"

#define REMOTE_KEY_BYTES 32

/* One sandbox's place. A driver's failure quotes the words of the program that it ran. */
struct remote {
	const struct remote_kind *kind;
	struct arena *arena;
	const struct host *host;
	const struct policy *policy; /* only the defaults, if it is opened to stop or remove */
	const char *address;         /* see open(); one line or several, but no NUL */
	void *own;                   /* the driver's */

	/* These are set after open(), which is all that list() can count on. */
	const char *sandbox; /* the user's name for it; NULL for stop() and remove() */
	const char *name;    /* "hutch-SANDBOX-RANDOM" as a DNS label; the same at each start */
	const char *dir;     /* on the host, and this sandbox's alone; NULL on another machine */
	bool lasting;        /* else it is a throwaway run */
	bool is_new;         /* it has never been started, so it has no disk or claim yet */
	bool lives_on;       /* it may still run from an earlier start, and is not started anew */
	const struct guest *guest; /* with `from_store`: the image, and who is to run in it */
	unsigned char key[REMOTE_KEY_BYTES]; /* it stays here; see remote_key_hash() */

	strings notices; /* the user is told after start(), unless --quiet, and after stop() */
};

/* Both ends of a byte stream. They are the caller's to close, and are two even for a socket. */
struct remote_stream {
	int in, out;
};

/* A sandbox as its place knows it. */
struct remote_sighting {
	const char *sandbox, *name, *image;
	bool running, lasting;
	uint64_t created_ms;
};

typedef VEC(struct remote_sighting) remote_sightings;

struct remote_kind {
	const char *name;       /* as --driver has it */
	const char *noun;       /* what a sandbox is there, for messages: "pod" */
	bool from_store;        /* its images are hutch's; else it resolves policy->image itself */
	bool outlives_keeper;   /* so a lost stream is opened again */
	bool own_kernel;        /* so RLIMIT_NPROC counts nobody else's processes */
	const char *limited_by; /* what holds --memory and --cpus, for reports */
	unsigned answer_wait_s; /* how long the anchor may take to answer after start() */

	/*
	 * Finds the programs that it needs, and refuses what can never work; it makes nothing.
	 * `address` is that of an earlier call for a stored sandbox, or NULL and then set here to
	 * whatever is needed to find the same place again.
	 */
	int (*open)(struct remote *remote, struct err *err);
	/*
	 * In the keeper: makes what is missing and starts it, replacing any that still runs. After
	 * a failure the caller calls stop() or remove(). The signals that ask to end are blocked,
	 * and `err->code` is EINTR if one is pending; see driver/await.h.
	 */
	int (*start)(struct remote *remote, struct err *err);
	/* With `outlives_keeper`, before start(): gives 1, or 0 with the reason why it has ended.
	 */
	int (*is_running)(struct remote *remote, struct err *err);
	/*
	 * In the dialler, which is forked after either and keeps the descriptors. With
	 * `outlives_keeper` it is called again whenever the stream is lost. Gives 1; or 0 if a
	 * later try may do, with the cause in `err`; or -1 if the sandbox is gone.
	 */
	int (*connect)(struct remote *remote, struct remote_stream *stream, struct err *err);
	/*
	 * In the keeper, before stop(): why the sandbox has ended or fallen silent, in the place's
	 * own words; or NULL. It may have several lines, and the caller escapes them.
	 */
	const char *(*explain)(struct remote *remote);
	/*
	 * These return once no process is left, also if there was none. stop() keeps the files. Any
	 * hutch process may call them, with no start() before. The caller removes what is in `dir`.
	 */
	int (*stop)(struct remote *remote, struct err *err);
	int (*remove)(struct remote *remote, struct err *err);
	/* For --dry-run: what start() would make, as an object. There is no `dir` yet. */
	json_t *(*describe)(struct remote *remote, struct err *err);
	/* The sandboxes at `address`, whoever made them. NULL where only this machine knows them.
	 */
	int (*list)(struct remote *remote, remote_sightings *found, struct err *err);
};

/* NULL for a driver that shares the caller's kernel. */
const struct remote_kind *remote_kind_of(enum policy_driver driver);
/* By its name; NULL for none. */
const struct remote_kind *remote_kind_named(const char *name);

/* Refuses, by name, whatever the policy asks for that its driver cannot give. For any driver. */
int remote_check_policy(const struct policy *policy, struct err *err);
/* A fresh name for the place of that sandbox. */
const char *remote_name(struct arena *arena, const char *sandbox);
/* What the anchor is told of the key: its SHA-256, in hexadecimal. */
const char *remote_key_hash(const struct remote *remote);
