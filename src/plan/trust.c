#include "plan/view.h"

int plan_trust(struct view *view, struct err *err)
{
	return view->policy->secret.len ? fail(err, 0, "secret is not enforced") : 0;
}
