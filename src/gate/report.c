/* Events on their way to the keeper. A flood of them, or a slow keeper, must not stall traffic. */
#include <string.h>

#include "base/clock.h"
#include "gate/gate.h"

#define TEXT_MAX_BYTES 1024
#define BACKLOG_MAX_BYTES ((size_t)4 << 20)

static void send_event(struct gate *gate, struct egress_event *event)
{
	autobuf struct buf payload = { 0 };
	struct codec codec = codec_writer(&payload);

	event->time_ms = clock_us(CLOCK_REALTIME) / 1000;
	egress_event_codec(&codec, event);
	channel_send(&gate->keeper, MESSAGE_EVENT, 0, payload.data, payload.len);
	/* Waking the keeper for each would slow every connection down. */
	if (!event_pending(gate->flush, EV_TIMEOUT, NULL))
		event_add(gate->flush, &(struct timeval){ .tv_usec = GATE_FLUSH_US });
}

void gate_report_dropped(struct gate *gate)
{
	autoarena struct arena arena = { 0 };

	if (!gate->dropped_events)
		return;
	send_event(gate,
		   &(struct egress_event){
			   .kind = EVENT_NOTE,
			   .outcome = OUTCOME_FAILED,
			   .cause = CAUSE_LIMIT,
			   .detail = arena_printf(&arena, "%zu events came too fast to be kept",
						  gate->dropped_events) });
	gate->dropped_events = 0;
}

void gate_report(struct gate *gate, struct egress_event event)
{
	autoarena struct arena arena = { 0 };
	const char **texts[] = { &event.program, &event.method, &event.path,
				 &event.secret,  &event.rule,   &event.detail };

	/* Allowed traffic must leave room for the denials. */
	if (gate->keeper.out.len > BACKLOG_MAX_BYTES / (event.cause == CAUSE_NONE ? 4 : 1)) {
		gate->dropped_events++;
		return;
	}
	array_each(text, texts)
		if (**text && strnlen(**text, TEXT_MAX_BYTES + 1) > TEXT_MAX_BYTES)
			**text = arena_printf(&arena, "%.*s...", TEXT_MAX_BYTES, **text);
	gate_report_dropped(gate);
	send_event(gate, &event);
}

struct egress_event event_of_verdict(enum event_kind kind, struct verdict verdict)
{
	return (struct egress_event){ .kind = kind,
				      .outcome = verdict.outcome,
				      .cause = verdict.cause,
				      .rule = verdict.rule,
				      .detail = verdict.detail };
}

void gate_report_denied(struct gate *gate, enum event_kind kind, const struct flow *flow)
{
	autoarena struct arena arena = { 0 };
	struct verdict verdict = { .cause = CAUSE_PROTOCOL,
				   .detail = "UDP never leaves a sandbox" };

	if (kind != EVENT_DATAGRAM)
		verdict = decide_flow(&arena, &gate->rules, flow);
	/* The rules may have changed since the firewall refused it. */
	if (verdict.outcome != OUTCOME_DENIED)
		verdict = (struct verdict){ .detail = "no rule allowed it" };

	struct egress_event event = event_of_verdict(kind, verdict);
	event.host = flow->name ? flow->name : address_text(&arena, &flow->address);
	event.port = kind == EVENT_LOOKUP ? 0 : flow->port;
	gate_report(gate, event);
}
