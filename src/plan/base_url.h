/* `base-url: VARIABLE@HOST`: a gateway that the user's environment puts in a provider's place. */
#pragma once

#include "plan/view.h"

/* After the policy's secrets have been added. Does nothing when the variable is unset. */
int plan_base_url(struct view *view, const struct policy_text *asked, struct err *err);
