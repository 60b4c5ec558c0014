#include "sandbox/agent_state.h"

int agent_state_prepare(struct keeper *keeper, struct err *err)
{
	return keeper->plan.agent_state ? fail(err, 0, "seed and login are not enforced") : 0;
}

void agent_state_finish(struct keeper *keeper)
{
	keeper->plan.agent_state = NULL;
}
