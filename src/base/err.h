/* The one error convention: return -1 with a sentence in `err`. Only the command line prints. */
#pragma once

struct err {
	int code; /* an errno value, or 0 when the text says it all */
	char text[2048];
};

void err_set(struct err *err, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void err_prefix(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline int err_result(void)
{
	return -1;
}

/* Records a failure and gives -1. A non-zero code adds ": " and its description. */
#define fail(err, code, ...) (err_set(err, code, __VA_ARGS__), err_result())

/* Puts "context: " before a recorded failure and gives -1. */
#define fail_context(err, ...) (err_prefix(err, __VA_ARGS__), err_result())
