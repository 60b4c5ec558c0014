/* cmocka and the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* cmocka's fail() would hide the one of base/err.h. */
#undef fail

#define assert_contains(text, part)                                                       \
	do {                                                                              \
		const char *whole_text = (text);                                          \
		if (!whole_text || !strstr(whole_text, part))                             \
			assert_string_equal(whole_text ? whole_text : "(nothing)", part); \
	} while (0)
