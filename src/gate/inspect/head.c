/*
 * Reads heads from untrusted peers. Lines are split here, since llhttp knows only a list of
 * methods and its versions differ on line ends and folding. It then judges the fields, in the
 * form in which they will be passed on, and says how the body is framed.
 */
#include "gate/inspect/head.h"

#include <llhttp.h>
#include <strings.h>

#include "base/text.h"
#include "egress/http.h"

#define BLANKS " \t"

typedef VEC(char *) lines;

size_t head_find(struct buf *in, size_t *scanned)
{
	if (!*scanned)
		buf_consume(in, strspn(buf_text(in), "\r\n"));
	for (; *scanned < in->len; ++*scanned) {
		const char *at = in->data + *scanned;

		/* The first byte is no line end, so this looks back no further than that. */
		if (*at == '\n' && (at[-1] == '\n' || (at[-1] == '\r' && at[-2] == '\n'))) {
			*scanned = 0;
			return (size_t)(at - in->data) + 1;
		}
	}
	return 0;
}

bool head_may_be_request(const struct buf *in)
{
	size_t len = strspn(buf_text(in), HTTP_TOKEN_BYTES);

	return len == in->len || (len && in->data[len] == ' ');
}

bool field_forbids(char byte)
{
	return ((unsigned char)byte < ' ' && byte != '\t') || byte == 0x7f;
}

static bool has_control(const char *text)
{
	while (*text && !field_forbids(*text))
		text++;
	return *text;
}

bool head_is_token(const char *text)
{
	return *text && !text[strspn(text, HTTP_TOKEN_BYTES)];
}

static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && strchr(BLANKS, text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, BLANKS);
}

/* Gives the lines before the empty one, and tells whether they all end alike. */
static bool split_lines(struct arena *arena, char *text, lines *list)
{
	bool with_cr = false, without_cr = false;

	for (char *end; (end = strchr(text, '\n')); text = end + 1) {
		*end = '\0';
		if (end > text && end[-1] == '\r') {
			end[-1] = '\0';
			with_cr = true;
		} else {
			without_cr = true;
		}
		if (*text)
			vec_push(arena, list, text);
	}
	return with_cr != without_cr;
}

static bool parse_version(const char *text, struct head *head)
{
	head->minor = text_equal(text, "HTTP/1.1");
	return head->minor || text_equal(text, "HTTP/1.0");
}

static int pause_parser(llhttp_t *parser)
{
	(void)parser;
	return HPE_PAUSED;
}

static int judge_fields(struct head *head, llhttp_type_t type, struct err *err)
{
	static const llhttp_settings_t settings = { .on_headers_complete = pause_parser };
	autobuf struct buf text = { 0 };
	llhttp_t parser;

	buf_add_text(&text, type == HTTP_REQUEST ? "POST / HTTP/1.1\r\n" : "HTTP/1.1 200 OK\r\n");
	vec_each(field, &head->fields)
		buf_printf(&text, "%s: %s\r\n", field->name, field->value);
	buf_add_text(&text, "\r\n");
	llhttp_init(&parser, type, &settings);
	if (llhttp_execute(&parser, text.data, text.len) != HPE_PAUSED)
		return fail(err, 0, "%s", llhttp_get_error_reason(&parser) ?: "it is incomplete");
	head->length = parser.content_length;
	if (head->length > INT64_MAX)
		return fail(err, 0, "its Content-Length is too large");
	if (parser.flags & F_CHUNKED)
		head->framing = FRAMING_CHUNKED;
	else if (parser.flags & F_CONTENT_LENGTH)
		head->framing = FRAMING_LENGTH;
	else
		head->framing = type == HTTP_REQUEST ? FRAMING_NONE : FRAMING_UNTIL_END;
	return 0;
}

static int check_one_length(const struct head *head, struct err *err)
{
	size_t lengths = head_count(head, "Content-Length");

	if (lengths > 1)
		return fail(err, 0, "it has several Content-Length fields");
	if (lengths && head_count(head, "Transfer-Encoding"))
		return fail(err, 0, "it has both Content-Length and Transfer-Encoding");
	return 0;
}

static int check_request_framing(const struct head *head, struct err *err)
{
	const char *coding = head_value(head, "Transfer-Encoding");

	if (coding && (!head->minor || head_count(head, "Transfer-Encoding") > 1 ||
		       strcasecmp(coding, "chunked") != 0))
		return fail(err, 0, "its Transfer-Encoding is not HTTP/1.1's plain `chunked`");
	/* A proxy further on would drop the field that is named. */
	if (head_lists(head, "Connection", "Content-Length") ||
	    head_lists(head, "Connection", "Transfer-Encoding") ||
	    head_lists(head, "Connection", "Host"))
		return fail(err, 0, "its Connection field names Host or the body's length");
	return check_one_length(head, err);
}

static int parse_request_line(char *line, struct head *head, struct err *err)
{
	const char *method = strsep(&line, " "), *target = strsep(&line, " ");

	if (!line || !head_is_token(method) || !*target || has_control(target) ||
	    strchr(target, '\t'))
		return fail(err, 0, "its first line is not METHOD TARGET VERSION");
	head->method = method;
	head->target = target;
	if (!parse_version(line, head))
		return fail(err, 0, "it is neither HTTP/1.0 nor HTTP/1.1");
	return 0;
}

int head_parse_request(struct arena *arena, const char *text, size_t len, struct head *head,
		       struct err *err)
{
	lines list = { 0 };
	bool uniform = split_lines(arena, arena_copy(arena, text, len), &list);

	if (memchr(text, '\0', len) || !list.len)
		return fail(err, 0, "it holds a NUL byte");
	if (parse_request_line(list.items[0], head, err) < 0)
		return -1;
	if (!uniform)
		return fail(err, 0, "some of its lines end in CRLF and some in LF");
	for (size_t i = 1; i < list.len; i++) {
		char *value = list.items[i];
		struct field field = { .name = strsep(&value, ":") };

		if (!value || (field.value = trim(value), !field_is_valid(&field)))
			return fail(err, 0, "line %zu is folded, or is not NAME: VALUE", i + 1);
		vec_push(arena, &head->fields, field);
	}
	if (check_request_framing(head, err) < 0)
		return -1;
	return judge_fields(head, HTTP_REQUEST, err);
}

static int parse_status_line(char *line, struct head *head, struct err *err)
{
	const char *version = strsep(&line, " ");
	uint64_t status;

	if (line)
		line = trim(line);
	if (!line || !parse_version(version, head) || !text_to_u64(strsep(&line, " "), &status) ||
	    status < 100 || status > 999)
		return fail(err, 0, "it does not begin with an HTTP/1 status line");
	head->status = (unsigned)status;
	head->reason = line ? line : "";
	return 0;
}

/* Joins folded lines, and turns stray control characters into spaces. */
static char *mend(struct arena *arena, const char *text, size_t len)
{
	char *copy = arena_copy(arena, text, len);

	for (size_t i = 0; i < len; i++) {
		size_t line_end = copy[i] == '\n'                          ? 1
				  : copy[i] == '\r' && copy[i + 1] == '\n' ? 2
									   : 0;
		char next = copy[i + line_end];

		if (line_end ? next == ' ' || next == '\t' : field_forbids(copy[i]))
			copy[i] = ' ';
	}
	return copy;
}

int head_parse_response(struct arena *arena, const char *text, size_t len, struct head *head,
			struct err *err)
{
	const char *length = NULL;
	lines list = { 0 };

	split_lines(arena, mend(arena, text, len), &list);
	if (parse_status_line(list.len ? list.items[0] : (char[]){ "" }, head, err) < 0)
		return -1;
	for (size_t i = 1; i < list.len; i++) {
		char *value = list.items[i];
		struct field field = { .name = trim(strsep(&value, ":")) };

		if (!value || (field.value = trim(value), !field_is_valid(&field)))
			continue;
		if (field_is(&field, "Content-Length")) {
			if (length && text_equal(length, field.value))
				continue;
			length = field.value;
		}
		vec_push(arena, &head->fields, field);
	}
	if (check_one_length(head, err) < 0)
		return -1;
	return judge_fields(head, HTTP_RESPONSE, err);
}

bool field_is(const struct field *field, const char *name)
{
	return strcasecmp(field->name, name) == 0;
}

bool field_frames(const struct field *field)
{
	return field_is(field, "Content-Length") || field_is(field, "Transfer-Encoding");
}

bool field_is_valid(const struct field *field)
{
	return head_is_token(field->name) && !has_control(field->value);
}

size_t head_count(const struct head *head, const char *name)
{
	size_t count = 0;

	vec_each(field, &head->fields)
		count += field_is(field, name);
	return count;
}

const char *head_value(const struct head *head, const char *name)
{
	vec_each(field, &head->fields)
		if (field_is(field, name))
			return field->value;
	return NULL;
}

static bool list_has(const char *list, const char *token)
{
	for (size_t len; *list; list += len + (list[len] != '\0')) {
		len = strcspn(list, "," BLANKS);
		if (len == strlen(token) && strncasecmp(list, token, len) == 0)
			return true;
	}
	return false;
}

bool head_lists(const struct head *head, const char *name, const char *token)
{
	vec_each(field, &head->fields)
		if (field_is(field, name) && list_has(field->value, token))
			return true;
	return false;
}

bool head_keeps_alive(const struct head *head)
{
	return !head_lists(head, "Connection", "close") &&
	       (head->minor || head_lists(head, "Connection", "keep-alive"));
}
