/* Turns events into JSON and back. Their text may be the sandbox's, of any length and bytes. */
#include "sandbox/event_json.h"

#include "base/text.h"

#define ESCAPE_BYTES 6 /* the most that JSON makes of one byte */

/* These names are stored, and read by other programs. */
static const char *const kinds[EVENT_KINDS] = {
	[EVENT_LOOKUP] = "lookup",
	[EVENT_CONNECT] = "connect",
	[EVENT_REQUEST] = "request",
	[EVENT_DATAGRAM] = "datagram",
	[EVENT_HOST_PORT] = "host_port",
	[EVENT_PUBLISHED] = "published",
	[EVENT_SSH_AGENT] = "ssh_agent",
	[EVENT_NOTE] = "note",
	[EVENT_HOST_REQUEST] = "host_request",
};

static const char *const outcomes[OUTCOMES] = {
	[OUTCOME_DENIED] = "denied",
	[OUTCOME_ALLOWED] = "allowed",
	[OUTCOME_AUDITED] = "audited",
	[OUTCOME_FAILED] = "failed",
};

static const char *const causes[CAUSES] = {
	[CAUSE_NO_RULE] = "no_rule",
	[CAUSE_NONE] = "none",
	[CAUSE_DENY_RULE] = "deny_rule",
	[CAUSE_PROGRAM] = "program",
	[CAUSE_PRIVATE] = "private_address",
	[CAUSE_ALLOWED_IPS] = "allowed_ips",
	[CAUSE_OWN_ADDRESS] = "own_address",
	[CAUSE_NEVER_ADDRESS] = "never_address",
	[CAUSE_OTHER_NAME] = "other_name",
	[CAUSE_REQUEST_RULE] = "request_rule",
	[CAUSE_PROTOCOL] = "protocol",
	[CAUSE_LIMIT] = "limit",
	[CAUSE_UPSTREAM] = "upstream",
	[CAUSE_UNNOTED] = "unnoted",
	[CAUSE_SECRET_WITHHELD] = "secret_withheld",
};

static const struct text_field {
	const char *key;
	size_t offset;
} texts[] = {
	{ "host", offsetof(struct egress_event, host) },
	{ "address", offsetof(struct egress_event, address) },
	{ "program", offsetof(struct egress_event, program) },
	{ "method", offsetof(struct egress_event, method) },
	{ "path", offsetof(struct egress_event, path) },
	{ "secret", offsetof(struct egress_event, secret) },
	{ "rule", offsetof(struct egress_event, rule) },
	{ "detail", offsetof(struct egress_event, detail) },
	{ "reason", offsetof(struct egress_event, reason) },
};

static const char **text_of(struct egress_event *event, const struct text_field *field)
{
	return (const char **)((char *)event + field->offset);
}

static const char *cut(struct arena *arena, const char *text)
{
	size_t len = 0;

	for (size_t bytes = strlen(TEXT_CUT_MARK); text[len]; len++) {
		unsigned char byte = (unsigned char)text[len];

		bytes += byte < ' ' || byte > '~' || byte == '"' || byte == '\\' ? ESCAPE_BYTES : 1;
		if (bytes > EVENT_TEXT_MAX_BYTES)
			return text_shorten(arena, text, len);
	}
	return arena_copy(arena, text, len);
}

struct egress_event event_copy(struct arena *arena, const struct egress_event *event)
{
	struct egress_event copy = *event;

	array_each(field, texts) {
		const char **text = text_of(&copy, field);

		*text = *text ? cut(arena, *text) : "";
	}
	return copy;
}

json_t *event_to_json(const struct egress_event *event)
{
	struct egress_event view = *event;
	json_t *object = json_pack("{s:I, s:s}", "time_ms", (json_int_t)event->time_ms, "kind",
				   kinds[event->kind]);
	bool is_note = event->kind == EVENT_NOTE || event->kind == EVENT_HOST_REQUEST;
	bool has_cause = is_note ? event->cause == CAUSE_LIMIT
				 : event->outcome != OUTCOME_ALLOWED ||
					   event->cause == CAUSE_SECRET_WITHHELD;

	if (!is_note || event->outcome == OUTCOME_FAILED)
		json_object_set_new(object, "outcome", json_string(outcomes[event->outcome]));
	if (has_cause)
		json_object_set_new(object, "cause", json_string(causes[event->cause]));
	if (event->port)
		json_object_set_new(object, "port", json_integer(event->port));
	array_each(field, texts) {
		const char *text = *text_of(&view, field);

		if (text && *text)
			json_object_set_new(object, field->key, json_from_bytes(text));
	}
	return object;
}

const char *event_cause_name(enum cause cause)
{
	return causes[cause];
}

/* Leaves `number` as it is when the member is missing. */
static bool read_name(const json_t *member, const char *const *names, uint32_t count,
		      uint32_t *number)
{
	for (uint32_t i = 0; json_is_string(member) && i < count; i++) {
		if (text_equal(json_string_value(member), names[i])) {
			*number = i;
			return true;
		}
	}
	return !member;
}

bool event_from_json(struct arena *arena, const json_t *object, struct egress_event *event)
{
	*event = (struct egress_event){
		.time_ms = (uint64_t)json_integer_value(json_object_get(object, "time_ms")),
		.port = (uint32_t)json_integer_value(json_object_get(object, "port")),
		.cause = CAUSE_NONE,
	};
	array_each(field, texts)
		*text_of(event, field) = json_text_at(arena, object, field->key);
	return json_object_get(object, "kind") &&
	       read_name(json_object_get(object, "kind"), kinds, EVENT_KINDS, &event->kind) &&
	       read_name(json_object_get(object, "outcome"), outcomes, OUTCOMES, &event->outcome) &&
	       read_name(json_object_get(object, "cause"), causes, CAUSES, &event->cause);
}

json_t *json_from_bytes(const char *text)
{
	autoarena struct arena arena = { 0 };

	return json_string(text_to_utf8(&arena, text));
}

json_t *json_from_strings(const strings *list)
{
	json_t *array = json_array();

	vec_each(text, list)
		json_array_append_new(array, json_from_bytes(*text));
	return array;
}

json_t *json_from_target(const struct target *target)
{
	json_t *ports = target->ports.len ? json_array() : json_null();

	vec_each(port, &target->ports)
		json_array_append_new(ports, json_integer(*port));
	return json_pack("{s:o, s:o}", "host", json_from_bytes(target->host.text), "ports", ports);
}

const char *json_text_at(struct arena *arena, const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? arena_strdup(arena, text) : "";
}

static int collect(const char *bytes, size_t len, void *out)
{
	buf_add(out, bytes, len);
	return 0;
}

void json_add_line(struct buf *out, json_t *value)
{
	json_dump_callback(value, collect, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	buf_add_char(out, '\n');
	json_decref(value);
}
