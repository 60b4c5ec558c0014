#include "plan/view.h"

int plan_agent_state(struct view *view, struct err *err)
{
	return view->policy->seed.len ? fail(err, 0, "seed is not enforced") : 0;
}
