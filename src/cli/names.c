/* Finds sandboxes by their records and trails, which lie in the caller's own state directory. */
#include "cli/names.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/explain.h"
#include "policy/value.h"
#include "sandbox/record.h"
#include "sandbox/state.h"
#include "sandbox/trail.h"

int name_check(const char *name, struct err *err)
{
	uint64_t unused;

	if (text_equal(name, NAME_HERE) || value_name(name, &unused, err) == 0)
		return 0;
	return fail_context(err, "NAME");
}

const char *name_describe(struct arena *arena, const struct named *named)
{
	return arena_printf(arena, "%s (%s%sstarted %s, %s)", named->name, named->program,
			    *named->program ? ", " : "", explain_time(arena, named->started_ms),
			    named->record >= 0 ? "running" : "ended");
}

void named_close(struct named *named)
{
	close_fd(&named->record);
}

/* Whether a sandbox of this name is one that the verb applies to. */
static bool look_up(const struct context *context, const char *name, enum name_choice choice,
		    struct named *found)
{
	struct arena *arena = context->arena;
	const char *path = trail_path(arena, &context->host, name);
	struct trail_header header = { "", "", 0 };
	int record = record_open_live(&context->host, name);

	if (record < 0 && (choice == CHOOSE_SOLE_RUNNING || access(path, F_OK) < 0))
		return false;
	trail_read_header(arena, path, &header);
	*found = (struct named){ name, header.workspace,  header.program,
				 "",   header.started_ms, record,
				 { 0 } };
	if (record >= 0) {
		struct record_summary summary = record_summarise(arena, record);

		found->workspace = summary.workspace;
		found->repository_dir = summary.repository_dir;
		found->started_ms = summary.started_ms;
	}
	return true;
}

static strings candidates(const struct context *context, enum name_choice choice)
{
	strings names = record_names(context->arena, &context->host);
	strings trails = choice == CHOOSE_SOLE_RUNNING
				 ? (strings){ 0 }
				 : trail_names(context->arena, &context->host);

	vec_each(name, &trails)
		strings_add(context->arena, &names, *name);
	return names;
}

static int resolve_here(const struct context *context, enum name_choice choice, struct named *found,
			struct err *err)
{
	const char *here = record_workspace(context->arena, &context->workspace);
	strings names = candidates(context, choice);
	strings running = { 0 };

	vec_each(name, &names) {
		autonamed struct named one = NAMED_NONE;

		if (!look_up(context, *name, choice, &one) || !text_equal(one.workspace, here))
			continue;
		if (one.record >= 0)
			vec_push(context->arena, &running, name_describe(context->arena, &one));
		if (one.started_ms >= found->started_ms) {
			named_close(found);
			*found = one;
			one.record = -1;
		}
	}
	found->running = running;
	if (running.len > 1 && choice == CHOOSE_SOLE_RUNNING)
		return fail(err, 0,
			    "%zu sandboxes are running in %s; name one of them:", running.len,
			    here);
	if (!found->name)
		err_set(err, 0, "no sandbox is running in %s%s", here,
			choice == CHOOSE_SOLE_RUNNING
				? ""
				: ", and none that ran there used the network");
	return found->name != NULL;
}

int name_resolve(const struct context *context, const char *name, enum name_choice choice,
		 struct named *found, struct err *err)
{
	/* Only the caller's own state, in a format that we know, may be believed. */
	bool has_state = access(context->host.state_dir, F_OK) == 0;
	autoclose int state = has_state ? state_open(&context->host, err) : -1;

	*found = NAMED_NONE;
	if (has_state && state < 0)
		return -1;
	if (text_equal(name, NAME_HERE))
		return resolve_here(context, choice, found, err);
	if (look_up(context, name, choice, found))
		return 1;
	err_set(err, 0, "no sandbox named %s is running%s; `.` stands for this workspace's", name,
		choice == CHOOSE_SOLE_RUNNING ? "" : ", or has left an audit trail");
	return 0;
}
