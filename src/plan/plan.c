/* Runs the planner's steps in order, and settles who the command is and where it starts. */
#include <errno.h>

#include "base/text.h"
#include "plan/guest/steps.h"
#include "plan/written.h"

/* A host sandbox runs as the caller, so `process` can only agree with that. */
static int check_process_id(const struct policy_text *asked, unsigned own, struct err *err)
{
	uint64_t id;

	if (!asked->text || !text_to_u64(asked->text, &id) || id == own)
		return 0;
	return fail(
		err, 0,
		"%s: the command runs as %u here, not as %s; write `sandbox`, or remove the key",
		asked->origin, own, asked->text);
}

static int check_policy(const struct view *view, struct err *err)
{
	const struct openshell *openshell = &view->policy->openshell;
	bool isolated = view->policy->isolate_user;

	if (openshell->landlock_required && !view->host->landlock_abi && !view_is_remote(view))
		return fail(
			err, 0,
			"the policy has landlock.compatibility: hard_requirement, and this kernel "
			"has no Landlock; it needs Linux 5.13 with landlock in its lsm= list");
	if (view->request->guest)
		return view->request->degraded && !view_is_remote(view)
			       ? fail(err, 0,
				      "an image needs the mapped launch; see `hutch doctor` for "
				      "how to get that")
			       : 0;
	if (view->policy->here || view->policy->mount.len)
		return fail(err, 0,
			    "%s needs an image; add --image, or use --read and --write to show a "
			    "path at the same place",
			    view->policy->here ? "--here" : "--mount");
	if (check_process_id(&openshell->run_as_user, isolated ? ISOLATED_ID : view->host->uid,
			     err) < 0)
		return -1;
	return check_process_id(&openshell->run_as_group, isolated ? ISOLATED_ID : view->host->gid,
				err);
}

/* Root's right to others' files is a capability, and the command has none in either launch. */
int plan_check_root_owns(const struct view *view, const char *dir, struct err *err)
{
	struct stat st;

	if (view->host->uid != 0 || view->policy->isolate_user || !dir || !view_shows(view, dir) ||
	    stat(dir, &st) < 0 || st.st_uid == 0)
		return 0;
	return fail(err, 0,
		    "%s is owned by uid %u, and root has no capabilities in a sandbox with which "
		    "to use another owner's files; run hutch as that user (sudo -u '#%u' hutch run "
		    "...), or chown the workspace",
		    dir, st.st_uid, st.st_uid);
}

static bool caller_can_write(const struct host *host, const char *dir)
{
	struct stat st;

	if (access(dir, W_OK | X_OK) < 0 || stat(dir, &st) < 0)
		return false;
	return host->uid != 0 || (st.st_uid == 0 && st.st_mode & S_IWUSR);
}

/* The private home may hold an empty directory of the same name, where work would get lost. */
static int check_workdir(const struct view *view, const char *dir, struct err *err)
{
	const struct share *share = view_covering(view, dir);
	const char *origin = view->policy->workdir.origin;
	/* A staged one shows only once it is entered. */
	bool on_host = access(dir, F_OK) == 0 || view_stages(view, dir);

	if (view_shows(view, dir) ? on_host
				  : text_equal(dir, "/") || text_equal(dir, "/tmp") ||
					    text_equal(dir, view->host->real_home))
		return 0;
	if (on_host && !(share && text_equal(share->path, dir)))
		return fail(err, 0, "%s: %s is not shared; add --read or --write for it", origin,
			    dir);
	if (!on_host && (view_shows(view, dir) || !path_below(view->host->real_home, dir)))
		return fail(err, 0, "%s: %s does not exist; create it first", origin, dir);
	return 0;
}

static int choose_cwd(struct view *view, struct err *err)
{
	const struct policy_text *asked = &view->policy->workdir;
	const char *root = view->request->workspace->root;
	struct plan *plan = view->plan;

	plan->cwd = view->host->cwd;
	if (asked->text) {
		plan->cwd = path_resolve_partly(view->arena, plan_user_path(view, asked));
		if (check_workdir(view, plan->cwd, err) < 0)
			return -1;

		const char *in_home = path_below(view->host->real_home, plan->cwd);

		if (view->request->degraded && in_home && !view_shows(view, plan->cwd))
			plan->cwd = path_join(view->arena, view->home, in_home);
		else if (view->request->degraded && text_equal(plan->cwd, "/tmp"))
			plan->cwd = view->tmp_dir;
	} else if (!view_shows(view, plan->cwd)) {
		vec_push(view->arena, &plan->notices,
			 arena_printf(view->arena,
				      "%s is not shared%s; working in the private home", plan->cwd,
				      root ? ", as the policy leaves the workspace out"
					   : ", as it holds $HOME, keys or the system"));
		plan->cwd = view->home;
	}
	if (plan_check_root_owns(view, root, err) < 0 ||
	    plan_check_root_owns(view, view->request->workspace->git_dir, err) < 0)
		return -1;
	return root && path_below(root, plan->cwd) ? plan_check_root_owns(view, plan->cwd, err) : 0;
}

static bool probe_can_write(const struct view *view)
{
	const char *cwd = view->plan->cwd;

	/* It would copy the directory up, and mounting the overlay has shown as much. */
	if (view_stages(view, cwd))
		return false;
	vec_each(guard, &view->guards)
		if (guard->kind != MOUNT_PIN && path_below(guard->path, cwd))
			return false;
	return view_can_write(view, cwd) && caller_can_write(view->host, cwd);
}

static int begin_on_host(struct view *view, struct err *err)
{
	plan_system(view);
	if (plan_grants(view, err) < 0 || choose_cwd(view, err) < 0)
		return -1;
	plan_toolchains(view);
	return 0;
}

static int finish_on_host(struct view *view, struct err *err)
{
	plan_etc(view);
	plan_resolver(view);
	view->plan->spec.probe_write = probe_can_write(view);
	return view->request->degraded ? plan_rules(view, err) : plan_mounts(view, err);
}

static int begin_in_image(struct view *view, struct err *err)
{
	if (view_is_remote(view)) {
		guest_begin_remote(view);
		return 0;
	}
	guest_system(view);
	if (plan_grants(view, err) < 0)
		return -1;
	guest_choose_cwd(view);
	return 0;
}

static int finish_in_image(struct view *view, struct err *err)
{
	if (view_is_remote(view))
		return guest_finish_remote(view, err);
	guest_etc(view);
	if (guest_translate(view, err) < 0 || guest_rules(view, err) < 0)
		return -1;
	return plan_mounts(view, err);
}

int plan_make(struct arena *arena, const struct plan_request *request, struct plan *plan,
	      struct err *err)
{
	struct view view = { .arena = arena,
			     .request = request,
			     .host = request->host,
			     .policy = request->policy,
			     .plan = plan };
	autobuf struct buf git_settings = { 0 };

	*plan = (struct plan){ .spec = { .staged = request->staged,
					 .landlock_abi = request->host->landlock_abi,
					 .isolate_user = request->policy->isolate_user,
					 .foreign = request->policy->isolate_user ||
						    (request->guest && request->guest->foreign) } };
	if (check_policy(&view, err) < 0)
		return -1;
	listing_take(request->host->real_home, &view.in_home);
	if ((request->guest ? begin_in_image : begin_on_host)(&view, err) < 0 ||
	    plan_hidden(&view, err) < 0)
		return -1;
	plan_secrets(&view);
	plan_git_identity(&view, &git_settings);

	size_t named_guards = view.guards.len;
	if (plan_protections(&view, err) < 0 || plan_staging(&view, named_guards, err) < 0 ||
	    plan_network(&view, err) < 0)
		return -1;
	plan_learned(&view, &git_settings);
	if (plan_agent_state(&view, err) < 0 || plan_agent_config(&view, err) < 0 ||
	    plan_certificates(&view, err) < 0 || plan_preload(&view, err) < 0)
		return -1;
	plan_git_settings(&view, &git_settings);
	plan_environment(&view);
	if (plan_agent_socket(&view, err) < 0)
		return -1;
	plan_written(&view);
	plan->spec.allows_hosts = plan->egress.endpoints.len > 0;
	plan->spec.allows_addresses = egress_rules_allow_addresses(&plan->egress);
	plan->spec.as_root =
		request->host->uid == 0 && !request->policy->isolate_user && !view_is_remote(&view);
	return (request->guest ? finish_in_image : finish_on_host)(&view, err);
}
