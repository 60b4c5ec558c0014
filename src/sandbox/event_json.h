/* Events as JSON objects: the form of the trail, of `hutch logs --json` and of --report. */
#pragma once

#include <jansson.h>

#include "egress/event.h"
#include "egress/target.h"

#define EVENT_TEXT_MAX_BYTES 512 /* of one text, as JSON */

/* A copy whose texts are cut to EVENT_TEXT_MAX_BYTES, and are never NULL. */
struct egress_event event_copy(struct arena *arena, const struct egress_event *event);
/* Leaves out what does not apply. */
json_t *event_to_json(const struct egress_event *event);
const char *event_cause_name(enum cause cause);
/* False for what is no event, or one of a kind that only a later release knows. */
bool event_from_json(struct arena *arena, const json_t *object, struct egress_event *event);

/* A JSON string for any bytes. */
json_t *json_from_bytes(const char *text);
json_t *json_from_strings(const strings *list);
/* "host", and "ports", which is null for all. */
json_t *json_from_target(const struct target *target);
/* A copy of a member that is a string, or "". */
const char *json_text_at(struct arena *arena, const json_t *object, const char *key);
/* Adds `value` as one line of ASCII, and releases it. */
void json_add_line(struct buf *out, json_t *value);
