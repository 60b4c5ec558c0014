/* Moves bodies between untrusted peers. Chunks are decoded by llhttp and framed anew. */
#include "gate/inspect/body.h"

#include <llhttp.h>
#include <stdlib.h>
#include <string.h>

#include "gate/gate.h"
#include "gate/inspect/override.h"

/* Below this, copying takes fewer system calls. */
#define PUMP_MIN_BYTES 16384

struct chunks {
	llhttp_t parser;
	uint64_t data_left; /* of the current chunk */
	bool in_trailers;
	size_t framing_len; /* read since the last data: extensions and trailers have to end */
	struct buf name, value, trailers;
};

static void add_data(struct body *body, const char *bytes, size_t len)
{
	struct buf *out = &body->to->out;
	bool chunk = len && body->framing == FRAMING_CHUNKED;

	if (chunk)
		buf_printf(out, "%zx\r\n", len);
	buf_add(out, bytes, len);
	if (chunk)
		buf_add_text(out, "\r\n");
}

static void pass_data(struct body *body, const char *bytes, size_t len)
{
	autobuf struct buf masked = { 0 };

	if (!body->mask || body->compressed) {
		add_data(body, bytes, len);
		return;
	}
	mask_stream(body->mask, bytes, len, &masked);
	add_data(body, masked.data, masked.len);
}

static enum body_state finish(struct body *body)
{
	autobuf struct buf rest = { 0 };

	if (body->mask)
		mask_finish(body->mask, &rest);
	add_data(body, rest.data, rest.len);
	if (body->chunks)
		buf_printf(&body->to->out, "0\r\n%s\r\n", buf_text(&body->chunks->trailers));
	return BODY_DONE;
}

static int on_size(llhttp_t *parser)
{
	struct body *body = parser->data;

	body->chunks->data_left = parser->content_length;
	body->chunks->in_trailers = !parser->content_length;
	return 0;
}

static int on_data(llhttp_t *parser, const char *bytes, size_t len)
{
	struct body *body = parser->data;

	body->chunks->framing_len = 0;
	body->chunks->data_left -= len;
	pass_data(body, bytes, len);
	return 0;
}

static int on_trailer_name(llhttp_t *parser, const char *bytes, size_t len)
{
	buf_add(&((struct body *)parser->data)->chunks->name, bytes, len);
	return 0;
}

static int on_trailer_value(llhttp_t *parser, const char *bytes, size_t len)
{
	buf_add(&((struct body *)parser->data)->chunks->value, bytes, len);
	return 0;
}

/* Some servers merge trailers into the head, where these would undo what was checked. */
static int on_trailer(llhttp_t *parser)
{
	struct body *body = parser->data;
	struct chunks *chunks = body->chunks;
	struct field field = { buf_text(&chunks->name), buf_text(&chunks->value) };
	autobuf struct buf line = { 0 };

	if (field_is_valid(&field) && !field_frames(&field) && !field_is(&field, "Host") &&
	    !field_overrides_method(&field) && !field_overrides_target(&field)) {
		buf_printf(&line, "%s: %s\r\n", field.name, field.value);
		mask_text(body->mask ?: &(struct mask){ 0 }, line.data, &chunks->trailers);
	}
	buf_free(&chunks->name);
	buf_free(&chunks->value);
	return 0;
}

static int on_last_chunk(llhttp_t *parser)
{
	(void)parser;
	return HPE_PAUSED;
}

/* llhttp has no entry for a body alone, so it reads a head that announces one. */
static void begin_chunks(struct body *body)
{
	static const char head[] = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
	static const llhttp_settings_t settings = {
		.on_chunk_header = on_size,
		.on_body = on_data,
		.on_header_field = on_trailer_name,
		.on_header_value = on_trailer_value,
		.on_header_value_complete = on_trailer,
		.on_message_complete = on_last_chunk,
	};
	struct chunks *chunks = body->chunks = must_realloc(NULL, sizeof(*chunks));

	*chunks = (struct chunks){ 0 };
	llhttp_init(&chunks->parser, HTTP_REQUEST, &settings);
	chunks->parser.data = body;
	llhttp_execute(&chunks->parser, head, sizeof(head) - 1);
}

void body_begin(struct body *body, enum framing framing, uint64_t length)
{
	body->framing = framing;
	body->pump = (struct pump){
		.from = body->from->fd,
		.to = body->to->fd,
		.left = framing == FRAMING_LENGTH ? length : PUMP_UNTIL_END,
	};
	if (framing == FRAMING_NONE)
		body->pump.left = 0;
	if (framing == FRAMING_CHUNKED)
		begin_chunks(body);
}

/* Takes data in bulk and framing by the byte, to skip the spaces that some servers pad sizes with.
 */
static enum body_state move_chunks(struct body *body)
{
	struct chunks *chunks = body->chunks;
	struct buf *in = &body->from->in;
	llhttp_errno_t result = HPE_OK;
	size_t used = 0;

	for (size_t len; result == HPE_OK && used < in->len; used += len) {
		len = in->len - used;
		if (chunks->data_left < len)
			len = (size_t)chunks->data_left ?: 1;
		if (!chunks->data_left && ++chunks->framing_len > GATE_HEAD_MAX_BYTES)
			return BODY_MALFORMED;
		if (chunks->data_left || chunks->in_trailers || !body->from_server ||
		    in->data[used] != ' ')
			result = llhttp_execute(&chunks->parser, in->data + used, len);
	}
	buf_consume(in, used);
	if (result == HPE_PAUSED)
		return finish(body);
	return result == HPE_OK ? BODY_MOVED : BODY_MALFORMED;
}

static enum body_state move_bytes(struct body *body)
{
	struct buf *in = &body->from->in;
	size_t len = in->len < body->pump.left ? in->len : (size_t)body->pump.left;

	pass_data(body, in->data, len);
	buf_consume(in, len);
	if (body->framing == FRAMING_LENGTH)
		body->pump.left -= len;
	return body->pump.left ? BODY_MOVED : finish(body);
}

static enum body_state sender_ended(struct body *body)
{
	if (body->framing == FRAMING_UNTIL_END && body->from->in_end != ENDING_BROKEN)
		return finish(body);
	return BODY_CUT;
}

static enum body_state move_by_pump(struct body *body)
{
	if (body->from->read_waits || body->to->write_waits)
		return BODY_WAITS;
	body->pumping = true;
	switch (pump_move(body->pipes, &body->pump)) {
	case PUMP_WANTS_READ:
		body->from->read_waits = EV_READ;
		return BODY_WAITS;
	case PUMP_WANTS_WRITE:
		body->to->write_waits = EV_WRITE;
		return BODY_WAITS;
	case PUMP_ENDED:
		body->from->in_end = ENDING_CLEAN;
		return sender_ended(body);
	case PUMP_DONE:
		return BODY_DONE;
	default:
		return BODY_CUT;
	}
}

enum body_state body_move(struct body *body)
{
	if (body->pumping)
		return move_by_pump(body);
	if (!body->pump.left)
		return BODY_DONE;
	if (body->to->out_end)
		return BODY_CUT;
	/* What is at hand goes in one write with the head. More is read only when that has gone. */
	if (body->from->in.len)
		return body->chunks ? move_chunks(body) : move_bytes(body);
	if (body->to->out.len)
		return BODY_WAITS;
	if (body->from->in_end)
		return sender_ended(body);
	if (!body->from->ssl && !body->chunks && !body->mask && body->pump.left >= PUMP_MIN_BYTES)
		return move_by_pump(body);
	return peer_fill(body->from) ? BODY_MOVED : BODY_WAITS;
}

/* Within a stated length, of the body or of a chunk, the sender has not finished what it says. */
bool body_is_held_up(const struct body *body)
{
	return body->mask && mask_holds(body->mask) && body->from->read_waits &&
	       !body->from->in.len && !body->to->out.len &&
	       (body->chunks ? !body->chunks->data_left : body->framing == FRAMING_UNTIL_END);
}

void body_flush(struct body *body)
{
	autobuf struct buf held = { 0 };

	mask_flush(body->mask, &held);
	add_data(body, held.data, held.len);
}

void body_release(struct body *body)
{
	if (body->pumping)
		pump_release(&body->pump);
	body->pumping = false;
	if (body->chunks) {
		buf_free(&body->chunks->name);
		buf_free(&body->chunks->value);
		buf_free(&body->chunks->trailers);
	}
	free(body->chunks);
	body->chunks = NULL;
}
