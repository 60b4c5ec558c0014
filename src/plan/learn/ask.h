/* Asks one of the user's own programs for a token that only it can reach, as in a keyring. */
#pragma once

#include "plan/learn/lesson.h"

#define ASK_TIMEOUT_MS 10000
#define ASK_ANSWER_MAX_BYTES 8192

/* The one word that the program prints; NULL if it is missing, silent or too slow. */
const char *lesson_ask(struct lesson *lesson, const char *const *argv);
