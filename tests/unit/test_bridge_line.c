/* A bridge under strain: a stalled reader, a wire that is cut, and many streams. */
#include "bridge_rig.h"

static void a_stalled_reader_holds_up_only_its_writer(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	open_unix(rig, ends);

	struct flow stalled = { ends[BRIDGE_FAR], ends[BRIDGE_NEAR], .len = 8 << 20 };
	fill_up(rig, &stalled);
	assert_in_range(stalled.written, STRAND_FIRST_WINDOW, stalled.len / 2);
	run_flows(rig, &(struct flow){ rig->supervisor, rig->keeper, .len = 8 << 20 }, 1);
	close_fd(&ends[BRIDGE_FAR]);
	stalled.len = stalled.written;
	spin_until(rig, flow_read(&stalled));
	expect(rig, ends[BRIDGE_NEAR], "");
	close_both(ends);
}

static void carry_through_cuts(struct rig *rig, size_t cut_within, size_t len)
{
	int local[2], tcp[2];

	rig->cut_within = cut_within;
	rewire(rig);
	open_unix(rig, local);
	open_tcp(rig, tcp);

	struct flow flows[] = { { local[0], local[1], .len = len },
				{ local[1], local[0], .len = len },
				{ tcp[0], tcp[1], .len = len },
				{ tcp[1], tcp[0], .len = len } };
	run_flows(rig, flows, ARRAY_LEN(flows));
	array_each(flow, flows) {
		shutdown(flow->from, SHUT_WR);
		expect(rig, flow->to, "");
	}
	assert_true(rig->cuts >= 4 * len / cut_within);
	close_both(local);
	close_both(tcp);
}

static void nothing_is_lost_or_doubled_by_cuts_in_the_heads(void **state)
{
	carry_through_cuts(*state, 90, 5000);
}

static void nothing_is_lost_or_doubled_by_cuts_in_the_bulk(void **state)
{
	carry_through_cuts(*state, 300000, 4 << 20);
}

static void numbers_are_used_again(void **state)
{
	struct rig *rig = *state;
	int ends[2];

	for (int round = 0; round < STRANDS_MAX + 10; round++) {
		open_unix(rig, ends);
		say(ends[round % 2], "x");
		close_fd(&ends[round % 2]);
		expect(rig, ends[!(round % 2)], "x");
		close_both(ends);
	}
}

static void many_are_open_at_once(void **state)
{
	struct rig *rig = *state;
	struct flow flows[200];
	int ends[2];

	array_each(flow, flows) {
		open_tcp(rig, ends);
		*flow = (struct flow){ ends[BRIDGE_FAR], ends[BRIDGE_NEAR], .len = 100000 };
	}
	run_flows(rig, flows, ARRAY_LEN(flows));
	array_each(flow, flows)
		close_both((int[]){ flow->from, flow->to });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_rig(a_stalled_reader_holds_up_only_its_writer),
		on_rig(nothing_is_lost_or_doubled_by_cuts_in_the_heads),
		on_rig(nothing_is_lost_or_doubled_by_cuts_in_the_bulk),
		on_rig(numbers_are_used_again),
		on_rig(many_are_open_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
