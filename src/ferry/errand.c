/* An errand is written and read in one piece. The dialler does not trust what the ferry sends. */
#include "ferry/errand.h"

#include <stdio.h>

#include "base/scope.h"
#include "wire/rights.h"

void errand_set_cause(struct errand *errand, int code, const char *text)
{
	struct err *cause = &errand->words.cause;

	cause->code = code;
	snprintf(cause->text, sizeof(cause->text), "%s", text);
}

bool errand_send(int socket, const struct errand *errand)
{
	size_t len = sizeof(errand->words);
	ssize_t sent = rights_send(socket, &errand->words, len, errand->fds, errand->fd_count, 0);

	if (sent < 0 && errand->fd_count)
		sent = rights_send(socket, &errand->words, len, NULL, 0, 0);
	return sent == (ssize_t)len;
}

bool errand_receive(int socket, struct errand *errand)
{
	struct err *cause = &errand->words.cause;
	size_t len = sizeof(errand->words);

	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1));

	ssize_t got = rights_receive(socket, &errand->words, len, errand->fds, &errand->fd_count);
	cause->text[sizeof(cause->text) - 1] = '\0';
	return got == (ssize_t)len;
}

void errand_close(struct errand *errand)
{
	while (errand->fd_count)
		close_fd(&errand->fds[--errand->fd_count]);
}
