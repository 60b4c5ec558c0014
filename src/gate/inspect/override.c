/* Finds what web frameworks take for the real method or target in a request of the sandbox's. */
#include "gate/inspect/override.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "egress/decide.h"
#include "egress/resource.h"

/* CGI and its heirs give "a-b" and "a_b" one name, and PHP "a.b" too. `name` is in lower case. */
static bool reads_as(const char *given, const char *name)
{
	for (; *given && *name; given++, name++)
		if ((strchr("_.", *given) ? '-' : tolower((unsigned char)*given)) != *name)
			return false;
	return !*given && !*name;
}

bool field_overrides_method(const struct field *field)
{
	return reads_as(field->name, "x-http-method-override") ||
	       reads_as(field->name, "x-http-method") || reads_as(field->name, "x-method-override");
}

bool field_overrides_target(const struct field *field)
{
	return reads_as(field->name, "x-original-url") || reads_as(field->name, "x-rewrite-url");
}

strings override_methods(struct arena *arena, const struct head *head)
{
	query_pairs pairs = resource_all_pairs(arena, head->target);
	strings methods = { 0 };

	vec_each(field, &head->fields)
		if (field_overrides_method(field))
			strings_add(arena, &methods, field->value);
	/* PHP also drops the spaces before a key. */
	vec_each(pair, &pairs)
		if (reads_as(pair->key + strspn(pair->key, " "), "-method"))
			strings_add(arena, &methods, pair->value);
	return methods;
}

/* A form can hold `_method`, and Rack takes a body of no type for one. */
static bool may_post_form(const struct head *head)
{
	const char *type = head_value(head, "Content-Type");

	return text_equal(head->method, "POST") &&
	       (head->length || head->framing == FRAMING_CHUNKED) &&
	       (head_count(head, "Content-Type") != 1 || !*type || strcasestr(type, "urlencoded") ||
		strcasestr(type, "multipart"));
}

bool override_only_fetches(struct arena *arena, const struct head *head, const char *target)
{
	strings methods = override_methods(arena, head);

	vec_push(arena, &methods, head->method);
	vec_each(method, &methods)
		if (!request_only_fetches(&(struct request_line){ *method, target }))
			return false;
	vec_each(field, &head->fields)
		if (field_overrides_target(field))
			return false;
	return !may_post_form(head);
}
