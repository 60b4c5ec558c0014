/* Runs the lesson of each tool that the policy names in `learn`. */
#include "plan/learn/lesson.h"
#include "policy/profile.h"

static const struct {
	const char *tool;
	void (*learn)(struct lesson *lesson);
} teachers[] = {
	{ "npm", learn_npm }, { "pip", learn_pip }, { "cargo", learn_cargo },
	{ "go", learn_go },   { "apt", learn_apt }, { "github", learn_github },
};

bool lesson_is_asked(const struct view *view, const char *tool)
{
	vec_each(asked, &view->policy->learn)
		if (text_equal(asked->text, tool))
			return true;
	return false;
}

/* An agent gets every package profile unasked, whatever the project is written in. */
static bool wants_advice(const struct view *view)
{
	const char *program = view->request->program;

	return view->policy->dry_run || !program || !profile_of_program(program);
}

void plan_learned(struct view *view, struct buf *git_settings)
{
	array_each(teacher, teachers)
		if (lesson_is_asked(view, teacher->tool))
			teacher->learn(&(struct lesson){ .view = view,
							 .arena = view->arena,
							 .tool = teacher->tool,
							 .advises = wants_advice(view),
							 .git_settings = git_settings });
}
