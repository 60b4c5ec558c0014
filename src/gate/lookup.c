/*
 * Only getaddrinfo() knows /etc/hosts, mDNS and a VPN's split DNS, and it blocks; hence threads,
 * each of which touches nothing but the lookup that it was handed. Nothing is cached, so no address
 * goes stale. Connections to one name share a lookup, and one slow domain cannot take all threads.
 */
#include "gate/lookup.h"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"

#define THREADS_MAX 512
#define THREADS_PER_DOMAIN_MAX 128
#define IDLE_THREADS_MAX 4 /* starting one takes longer than a lookup in /etc/hosts */
#define DOMAIN_BUCKETS 251
#define STACK_BYTES (512 << 10)

struct lookup {
	char name[HOST_NAME_LEN_MAX + 1];
	size_t bucket;
	bool running;
	struct lookup_wait *waits;
	struct lookup *next;
	struct lookup_result result; /* the thread's, until it has handed it back */
};

struct lookups {
	int begun[2], finished[2]; /* pipes of pointers, to the threads and back */
	pthread_attr_t attributes;
	struct lookup *all; /* the oldest first */
	size_t idle, running, running_in[DOMAIN_BUCKETS];
};

static const struct addrinfo *next_of_family(const struct addrinfo *info, int family, bool same)
{
	while (info && (info->ai_family == family) != same)
		info = info->ai_next;
	return info;
}

static void collect(const struct addrinfo *found, struct lookup_result *result)
{
	const struct addrinfo *turns[] = { found, next_of_family(found, found->ai_family, false) };
	uint32_t port;

	for (size_t turn = 0; (turns[0] || turns[1]) && result->count < LOOKUP_ADDRESSES_MAX;
	     turn = !turn) {
		if (!turns[turn])
			continue;
		result->count += address_from_socket(turns[turn]->ai_addr,
						     &result->addresses[result->count], &port);
		turns[turn] = next_of_family(turns[turn]->ai_next, found->ai_family, turn == 0);
	}
}

static void hand(int fd, void *lookup)
{
	if (write(fd, &lookup, sizeof(lookup)) != sizeof(lookup))
		abort();
}

static struct lookup *take(int fd)
{
	void *lookup;

	if (TEMP_FAILURE_RETRY(read(fd, &lookup, sizeof(lookup))) != sizeof(lookup))
		abort();
	return lookup;
}

static void resolve(struct lookup *lookup)
{
	struct addrinfo *found;
	int code = getaddrinfo(lookup->name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			       &found);

	if (code == 0) {
		collect(found, &lookup->result);
		freeaddrinfo(found);
	}
	if (!lookup->result.count)
		lookup->result.error = gai_strerror(code ? code : EAI_NODATA);
}

/* Until it is handed NULL. */
static void *work(void *argument)
{
	const struct lookups *lookups = argument;

	for (struct lookup *lookup; (lookup = take(lookups->begun[0]));) {
		resolve(lookup);
		hand(lookups->finished[1], lookup);
	}
	return NULL;
}

/* One that gets no thread waits for the next to be free, or for its connection's deadline. */
static void run_if_room(struct lookups *lookups, struct lookup *lookup)
{
	pthread_t thread;

	if (lookup->running || lookups->running == THREADS_MAX ||
	    lookups->running_in[lookup->bucket] == THREADS_PER_DOMAIN_MAX)
		return;
	if (lookups->idle)
		lookups->idle--;
	else if (pthread_create(&thread, &lookups->attributes, work, lookups) != 0)
		return;
	lookup->running = true;
	lookups->running++;
	lookups->running_in[lookup->bucket]++;
	hand(lookups->begun[1], lookup);
}

/* Drops the finished lookup and those that nobody waits for, and gives the others their turn. */
static void sweep(struct lookups *lookups, const struct lookup *finished)
{
	for (struct lookup **place = &lookups->all; *place;) {
		struct lookup *lookup = *place;

		if (lookup == finished || (!lookup->running && !lookup->waits)) {
			*place = lookup->next;
			if (lookup != finished)
				free(lookup);
		} else {
			run_if_room(lookups, lookup);
			place = &lookup->next;
		}
	}
}

static void on_finished(int fd, short what, void *argument)
{
	struct lookups *lookups = argument;
	struct lookup *lookup = take(fd);

	if (lookups->idle < IDLE_THREADS_MAX)
		lookups->idle++;
	else
		hand(lookups->begun[1], NULL);
	lookups->running--;
	lookups->running_in[lookup->bucket]--;
	sweep(lookups, lookup);
	while (lookup->waits) {
		struct lookup_wait *wait = lookup->waits;

		lookup_cancel(wait);
		wait->done(wait->owner, &lookup->result);
	}
	free(lookup);
}

int lookups_start(struct gate *gate, struct err *err)
{
	struct lookups *lookups = gate->lookups = arena_alloc(&gate->arena, sizeof(*lookups));

	if (pipe2(lookups->begun, O_CLOEXEC) < 0 || pipe2(lookups->finished, O_CLOEXEC) < 0)
		return fail(err, errno, "make a pipe");
	pthread_attr_init(&lookups->attributes);
	pthread_attr_setdetachstate(&lookups->attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&lookups->attributes, STACK_BYTES);
	return event_add(event_new(gate->base, lookups->finished[0], EV_READ | EV_PERSIST,
				   on_finished, lookups),
			 NULL);
}

/* By the last two labels. */
static size_t bucket_of(const char *name)
{
	size_t bucket = 0, dots = 0;

	for (size_t at = strlen(name); at > 0 && (dots += name[at - 1] == '.') < 2; at--)
		bucket = (bucket * 31 + (unsigned char)name[at - 1]) % DOMAIN_BUCKETS;
	return bucket;
}

void lookup_ask(struct gate *gate, const char *name, struct lookup_wait *wait)
{
	struct lookups *lookups = gate->lookups;
	struct lookup **place = &lookups->all;

	while (*place && !text_equal((*place)->name, name))
		place = &(*place)->next;
	if (!*place) {
		*place = must_realloc(NULL, sizeof(**place));
		**place = (struct lookup){ .bucket = bucket_of(name) };
		snprintf((*place)->name, sizeof((*place)->name), "%s", name);
	}
	wait->link = &(*place)->waits;
	wait->next = *wait->link;
	if (wait->next)
		wait->next->link = &wait->next;
	*wait->link = wait;
	run_if_room(lookups, *place);
}

void lookup_cancel(struct lookup_wait *wait)
{
	if (!wait->link)
		return;
	*wait->link = wait->next;
	if (wait->next)
		wait->next->link = wait->link;
	wait->link = NULL;
}
