/* Which git settings make git run a program. */
#pragma once

#include "git/config.h"

/* core.worktree is not judged here: whether it is harmless depends on where it leads. */
bool git_setting_runs_program(const struct git_setting *setting);
