/* The ways in which a request can have a server act on another method or target than it states. */
#pragma once

#include "gate/inspect/head.h"

bool field_overrides_method(const struct field *field);
bool field_overrides_target(const struct field *field);
/* The methods that the fields and the query name, each once. They need not be tokens. */
strings override_methods(struct arena *arena, const struct head *head);
/* request_only_fetches(), for whatever a server may take the request for. */
bool override_only_fetches(struct arena *arena, const struct head *head, const char *target);
