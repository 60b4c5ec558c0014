/* Words a run's edits. Their paths are a sandbox's, and are escaped. */
#include "cli/summary.h"

#include "base/text.h"
#include "changes/judge/judge.h"
#include "cli/changes.h"
#include "cli/say.h"
#include "sandbox/event_json.h"

#define SUMMARY_LINES 10

static const char *next_commands(const struct safeguard *self)
{
	if (!self->policy->review)
		return "`hutch diff` shows the changes, and `hutch undo` reverses them";
	if (self->joins)
		return arena_printf(self->arena,
				    "`hutch diff` shows the changes; after `hutch stop %s`, `hutch "
				    "apply` takes them and `hutch discard` drops them",
				    self->name);
	return "`hutch diff` shows the changes, `hutch apply` takes them, and `hutch discard` "
	       "drops them";
}

static strings word_edits(struct safeguard *self)
{
	const struct project *project = &self->store.project;
	strings listed = changes_lines(&self->store, project, &self->edits, SUMMARY_LINES);
	strings lines = { 0 };

	if (!listed.len) {
		if (self->policy->review)
			vec_push(self->arena, &lines, "nothing is staged");
		return lines;
	}
	vec_push(self->arena, &lines,
		 arena_printf(self->arena, "%s: %s",
			      self->policy->review ? "staged for review" : "this run's changes",
			      changes_tally(self->arena, project, &self->edits)));
	vec_each(line, &listed)
		vec_push(self->arena, &lines, arena_printf(self->arena, "  %s", *line));
	vec_push(self->arena, &lines, next_commands(self));
	return lines;
}

/* The files join the report's other changes, and so take their form. */
static const char *report_edits(struct safeguard *self)
{
	const struct project *project = &self->store.project;
	json_auto_t *whole = changes_json(&self->store, project, &self->edits);
	json_t *changes = json_array();

	vec_each(edit, &self->edits)
		if (!judge_is_summarised(project, edit))
			json_array_append_new(changes,
					      json_pack("{s:o, s:s, s:o}", "path",
							say_json_text(edit->path), "change",
							changes_kind(edit), "detail",
							say_json_text(edit->risk)));

	json_auto_t *report =
		json_pack("{s:s, s:o, s:O?, s:o, s:o}", "mode",
			  self->policy->review ? "review" : "checkpoint", "root",
			  say_json_text(project->root), "git", json_object_get(whole, "git"),
			  "skipped", json_from_strings(&self->point.skipped), "changes", changes);
	autofree char *text = json_dumps(report, JSON_COMPACT);
	return text ? arena_strdup(self->arena, text) : NULL;
}

void summary_make(struct safeguard *safeguard, struct run_result *result)
{
	const struct policy *policy = safeguard->policy;
	struct err err;

	if (policy->quiet && !policy->report.text)
		return;
	if (safeguard->edits.len && judge_risks(&safeguard->store, &safeguard->edits, &err) < 0)
		safeguard->say(safeguard->owner, VOICE_WARNING,
			       arena_printf(safeguard->arena,
					    "not every risky change may be flagged: %s", err.text));
	result->summary = word_edits(safeguard);
	if (policy->report.text)
		result->edits_json = report_edits(safeguard);
}
