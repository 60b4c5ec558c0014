/* Finds the image that a policy names, and settles who runs in it and where. */
#include "cli/guest.h"

#include "base/scope.h"
#include "driver/engine/guest.h"
#include "driver/engine/note.h"
#include "driver/remote/note.h"
#include "driver/select.h"
#include "image/store.h"
#include "sandbox/definition.h"
#include "sandbox/safeguard.h"
#include "sandbox/state.h"

static int open_image(const struct context *context, const struct policy *policy,
		      const char *pinned_id, struct image *image, int *hold, struct err *err)
{
	const char *reference = policy->image.text, *name = pinned_id ? pinned_id : reference;
	int found = image_open(context->arena, &context->host, name, image, hold, err);

	if (found == 0 && !pinned_id && !policy->dry_run) {
		if (image_pull(&context->host, reference, policy->quiet, err) < 0)
			return -1;
		found = image_open(context->arena, &context->host, name, image, hold, err);
	}
	if (found != 0)
		return found;
	if (pinned_id)
		return fail(err, 0,
			    "the sandbox's image, %s, is gone from the store; load or pull that "
			    "very image again, or remove the sandbox",
			    pinned_id);
	return fail(err, 0, "the image %s is not in the store; get it with `hutch image pull`",
		    reference);
}

/* A stored sandbox stays with the daemon that has its volume. */
static int open_engine(const struct context *context, const struct policy *policy, bool is_stored,
		       struct engine *engine, struct err *err)
{
	const struct host *host = &context->host;
	struct engine_note note = { 0 };
	autoclose int dir =
		is_stored ? file_open(AT_FDCWD,
				      definition_dir(context->arena, host, policy->name.text),
				      O_PATH | O_DIRECTORY)
			  : -1;

	if (dir >= 0 && note_read(context->arena, dir, &note, err) < 0)
		return -1;
	return engine_kind_of(policy->driver)
		->open(context->arena, host, note.address, engine, err);
}

static int open_in_engine(const struct context *context, const struct policy *policy,
			  const char *pinned_id, const struct guest **guest, struct err *err)
{
	struct engine *engine = arena_alloc(context->arena, sizeof(*engine));
	struct guest *found = arena_alloc(context->arena, sizeof(*found));

	if (open_engine(context, policy, pinned_id, engine, err) < 0)
		return -1;
	if (launch_need_image(policy, engine->kind->name, err) < 0)
		return -1;
	if (policy->isolation == ISOLATION_DEGRADED)
		return fail(err, 0,
			    "a container is never degraded; leave --isolation degraded out");

	autoclose int state = state_open(&context->host, err);
	if (state < 0 ||
	    engine_find_guest(context->arena, engine, policy, pinned_id, found, err) < 0)
		return -1;
	*guest = found;
	return 0;
}

/* Until the keeper has surveyed it, this is all that is known of an image that a cluster pulls. */
static struct image unseen_image(struct arena *arena, const char *reference)
{
	const struct bytes none = { arena_strdup(arena, ""), 0 };

	return (struct image){ reference, reference, none, none, .passwd = "", .group = "" };
}

/* A stored sandbox stays with the cluster that has its claim. */
static int open_remote(const struct context *context, const struct policy *policy,
		       const char *pinned_id, struct guest *guest, int *hold, struct err *err)
{
	struct arena *arena = context->arena;
	struct remote *remote = arena_alloc(arena, sizeof(*remote));
	struct image *image = arena_alloc(arena, sizeof(*image));
	const char *dir =
		pinned_id ? definition_dir(arena, &context->host, policy->name.text) : NULL;

	if (remote_open(arena, &context->host, policy, dir, remote, err) < 0)
		return -1;
	if (!remote->kind->from_store)
		*image = unseen_image(arena, policy->image.text);
	else if (open_image(context, policy, pinned_id, image, hold, err) < 0)
		return -1;
	image->reference = policy->image.text;
	return guest_resolve_remote(arena, image, policy, remote, guest, err);
}

static int open_natively(const struct context *context, const struct policy *policy,
			 const char *pinned_id, struct guest *guest, int *hold, struct err *err)
{
	struct image *image = arena_alloc(context->arena, sizeof(*image));

	if (open_image(context, policy, pinned_id, image, hold, err) < 0)
		return -1;
	if (policy->image.text)
		image->reference = policy->image.text;
	return guest_resolve(context->arena, image, policy, guest, err);
}

int guest_open(const struct context *context, const struct policy *policy, const char *pinned_id,
	       const struct guest **guest, int *hold, struct err *err)
{
	*guest = NULL;
	*hold = -1;
	if (safeguard_check(&context->host, &context->workspace, policy, err) < 0 ||
	    remote_check_policy(policy, err) < 0)
		return -1;
	if (engine_kind_of(policy->driver))
		return open_in_engine(context, policy, pinned_id, guest, err);
	if (!policy->image.text && !pinned_id)
		return 0;

	struct guest *resolved = arena_alloc(context->arena, sizeof(*resolved));
	autoclose int held = -1;

	if ((remote_kind_of(policy->driver) ? open_remote : open_natively)(
		    context, policy, pinned_id, resolved, &held, err) < 0)
		return -1;
	*guest = resolved;
	*hold = move_fd(&held);
	return 0;
}

const char *guest_advice(const struct policy *policy)
{
	if (remote_kind_of(policy->driver))
		return "the sandbox sees none of your files; `hutch upload` copies them into a "
		       "named one";
	if (!policy->image.text || policy->here || policy->mount.len || policy->read.len ||
	    policy->write.len)
		return NULL;
	return "the image sees none of your files; --here mounts the current directory";
}
