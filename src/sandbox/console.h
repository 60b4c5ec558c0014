/* The caller's standard descriptors: which are passed in or relayed, and the terminal's modes. */
#pragma once

#include "policy/policy.h"
#include "wire/relay.h"
#include "wire/spec.h"

struct console {
	struct relay relay;
	int passed[3]; /* borrowed, in the order of the descriptors that they stand for */
	size_t passed_count;
	int terminal;             /* the caller's, or -1 */
	uint32_t typed;           /* the stream that reads it, or STREAM_COUNT */
	bool wanted;              /* the command is to get the keyboard */
	bool in_pipeline;         /* others write to the terminal too */
	bool on_stdin;            /* the terminal is the command's standard input */
	uint64_t unread_since_ms; /* a typed line has lain there since then, or 0 */
	bool raw;
	struct termios before, during;
};

/* Fills in the command's descriptors, terminal modes and size. */
int console_open(const int stdio[3], enum policy_tty tty, unsigned landlock_abi,
		 struct console *console, struct command_spec *command, struct err *err);
/* Takes the keyboard if it is wanted and we are in the foreground. True if that may yet come. */
bool console_update(struct console *console);
/* Gives the terminal back as it was. */
void console_release(struct console *console);
uint32_t console_size(const struct console *console);
void console_close(struct console *console);
