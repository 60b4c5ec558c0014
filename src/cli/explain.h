/* Events and digests in words and in JSON. The words still have to be escaped for a terminal. */
#pragma once

#include <jansson.h>

#include "sandbox/digest.h"

/* As in "blocked x.com:22 (3 times): no rule allows it; allow it with --allow x.com:22". */
const char *explain_line(struct arena *arena, const struct blocked *line);
/* A target's text, quoted if it has to be. */
const char *explain_for_shell(struct arena *arena, const char *host);
/* The local date and time, to the second. */
const char *explain_time(struct arena *arena, uint64_t time_ms);
/* For JSON, as in RFC 3339. NULL for a year that is out of range. */
const char *explain_utc(struct arena *arena, int64_t time_s);
/* The lines with what most needs the user's attention first. */
blocked_list explain_order(struct arena *arena, const blocked_list *lines);
/* The few lines with which `run` ends. */
strings explain_briefly(struct arena *arena, const blocked_list *lines, const char *name);
/* The first host that a flag would allow and that is still blocked, or NULL. */
const char *explain_first_host(struct arena *arena, const blocked_list *lines);

/* The trail's own object, with "time" and any "flag", and if `counted` with its "count". */
json_t *explain_json(struct arena *arena, const struct blocked *line, bool counted);
/* All but the agent's requests. */
json_t *explain_list_json(struct arena *arena, const blocked_list *lines);

/* The command that grants a request, or NULL for another line. `running` is a name, or NULL. */
const char *explain_grant(struct arena *arena, const struct blocked *line, const char *running);
/* A request's reason, quoted and marked as the agent's, or NULL if it gave none. */
const char *explain_reason(struct arena *arena, const struct egress_event *request);
json_t *explain_requests_json(struct arena *arena, const blocked_list *lines, const char *running);
