#include "plan/view.h"

int plan_network(struct view *view, struct err *err)
{
	return view->policy->allow.len ? fail(err, 0, "allow is not enforced") : 0;
}
