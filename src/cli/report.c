/*
 * Writes the report. It may lie in the workspace, so a link in its place is replaced, not followed.
 */
#include "cli/report.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/dry_run_network.h"
#include "cli/explain.h"
#include "cli/say.h"

#define REPORT_VERSION 1

static int open_directory(const struct context *context, struct report *report, struct err *err)
{
	const char *root = context->workspace.root;
	struct resolved dir;
	struct stat st;

	if (path_resolve(context->arena, path_parent(context->arena, report->path), &dir) < 0 ||
	    access(dir.path, W_OK) < 0)
		return fail(err, errno, "--report: cannot write %s", report->path);
	vec_each(link, &dir.links)
		if (root && path_below(root, link->path) && !path_below(root, dir.path))
			return fail(err, 0,
				    "--report: %s is a symbolic link that a sandbox can change; it "
				    "leads to %s, so name that if you mean it",
				    link->path, dir.path);
	if (lstat(report->path, &st) == 0 && S_ISDIR(st.st_mode))
		return fail(err, 0, "--report: %s is a directory; name a file", report->path);
	report->dir = dir.path;
	return 0;
}

int report_open(const struct context *context, const struct policy *policy, struct report *report,
		struct err *err)
{
	*report = (struct report){ .stream = -1 };
	if (!policy->report.text)
		return 0;
	if (text_equal(policy->report.text, "-"))
		return fail(err, 0,
			    "--report: stdout is the command's; name a file, or /dev/stdout to mix "
			    "the two");
	report->path = path_expand(context->arena, context->host.home, context->host.cwd,
				   policy->report.text);
	bool is_stream =
		(text_after(report->path, "/dev/") && !text_after(report->path, "/dev/shm/")) ||
		text_after(report->path, "/proc/self/fd/");
	if (!is_stream)
		return open_directory(context, report, err);
	report->stream = open(report->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	return report->stream < 0 ? fail(err, errno, "--report: cannot write %s", report->path) : 0;
}

json_t *report_gap(const struct gap *gap)
{
	return json_pack("{s:s, s:s, s:s}", "id", gap->id, "description", gap->text, "fix",
			 gap->fix);
}

static const char *cause_name(const struct ending *ending)
{
	static const char *const names[] = {
		[RUN_ERROR] = "error",          [RUN_EXITED] = "exit",
		[RUN_SIGNALLED] = "signal",     [RUN_TIMED_OUT] = "timeout",
		[RUN_OUT_OF_MEMORY] = "memory", [RUN_NOT_EXECUTED] = "not_executable",
	};
	enum run_cause cause = ending->result->cause;

	return cause == RUN_NOT_EXECUTED && ending->status == STATUS_NOT_FOUND ? "not_found"
									       : names[cause];
}

static void add_edits(json_t *whole, const char *text)
{
	json_auto_t *edits = text ? json_loads(text, 0, NULL) : NULL;

	json_array_extend(json_object_get(whole, "changes"), json_object_get(edits, "changes"));
	json_object_del(edits, "changes");
	json_object_set(whole, "workspace", edits ? edits : json_null());
}

static json_t *describe(const struct context *context, const struct ending *ending)
{
	const struct run_result *result = ending->result;
	bool signalled = result->cause == RUN_SIGNALLED || result->cause == RUN_OUT_OF_MEMORY;
	json_t *gaps = json_array(), *changes = json_array();

	vec_each(gap, &result->gaps)
		json_array_append_new(gaps, report_gap(*gap));
	vec_each(change, &result->changes.entries)
		json_array_append_new(changes, json_pack("{s:o, s:s, s:o}", "path",
							 say_json_text(change->path), "change",
							 change_kind_name(change->kind), "detail",
							 say_json_text(change->detail)));

	json_t *whole = json_pack(
		"{s:i, s:s?, s:s, s:i, s:o, s:o, s:I}", "version", REPORT_VERSION, "name",
		result->name, "cause", cause_name(ending), "status", ending->status, "signal",
		signalled ? json_integer(result->number) : json_null(), "error",
		say_json_text(ending->error), "duration_ms", (json_int_t)ending->duration_ms);
	json_object_update_new(whole,
			       json_pack("{s:s?, s:o, s:b, s:i, s:o}", "fs_isolation",
					 launch_isolation_name(&result->decision), "probe",
					 say_json_text(result->decision.marker), "isolate_user",
					 result->isolate_user, "landlock_abi",
					 context->host.landlock_abi, "gaps", gaps));
	/* Ours says nothing of the kernel there. */
	if (result->decision.reason == LAUNCH_REMOTE)
		json_object_set_new(whole, "landlock_abi", json_null());
	json_object_set_new(whole, "limits",
			    json_pack("{s:s?, s:s?, s:s?}", "memory", result->memory_by, "cpus",
				      result->cpus_by, "pids", result->pids_by));
	json_object_set_new(whole, "denials", explain_list_json(context->arena, &result->blocked));
	json_object_set_new(whole, "requests",
			    explain_requests_json(context->arena, &result->blocked, NULL));
	json_object_set_new(whole, "publish", dry_run_ports_json(&result->published));
	json_object_set_new(whole, "changes", changes);
	add_edits(whole, result->edits_json);
	return whole;
}

int report_write(const struct context *context, struct report *report, const struct ending *ending,
		 struct err *err)
{
	/* By its name and only now, since the command may have swapped the directory. */
	autoclose int fd = report->dir ? file_open(AT_FDCWD, report->dir, O_PATH | O_DIRECTORY)
				       : move_fd(&report->stream);

	if (!report->path)
		return 0;
	if (fd < 0)
		return fail(err, errno, "--report: cannot write %s", report->path);

	json_t *whole = describe(context, ending);
	autofree char *json = json_dumps(whole, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	const char *text = arena_printf(context->arena, "%s\n", json ? json : "");
	json_decref(whole);
	if ((!report->dir
		     ? file_write_all(fd, text, strlen(text))
		     : file_replace(fd, path_name(report->path), text, strlen(text), 0666)) < 0)
		return fail(err, errno, "--report: cannot write %s", report->path);
	return 0;
}
