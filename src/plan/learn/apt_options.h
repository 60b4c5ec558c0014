/* The syntax of apt.conf, as far as proxies and CA files go. */
#pragma once

#include "plan/learn/lesson.h"

/* Copies a file to `out` with its proxies switched off, and trusts the CA files that it names. */
void apt_rewrite_options(struct lesson *lesson, const struct tool_file *file, struct buf *out);
