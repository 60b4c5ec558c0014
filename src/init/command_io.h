/* The sandbox's ends of the command's standard descriptors. */
#pragma once

#include "wire/relay.h"
#include "wire/spec.h"

struct command_io {
	int fds[3];   /* for the command */
	int terminal; /* the master side, or -1 */
};

/* Takes the passed descriptors from `keeper`, and adds a stream to `relay` for each other. */
int command_io_open(const struct sandbox_spec *spec, const struct command_spec *command,
		    struct channel *keeper, struct relay *relay, struct command_io *io,
		    struct err *err);
void command_io_resize(const struct command_io *io, uint32_t size);
/* For when nobody takes the terminal's output any more: writing to it would block for ever. */
void command_io_hang_up(struct command_io *io, struct relay *relay);
