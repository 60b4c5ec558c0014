#include "plan/view.h"

int plan_learned(struct view *view, struct buf *git_settings, struct err *err)
{
	(void)git_settings;
	return view->policy->learn.len ? fail(err, 0, "learn is not enforced") : 0;
}
