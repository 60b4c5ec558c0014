/* The launch decision, with an injected launcher that plays each kind of host. */
#include "unit.h"

#include "base/text.h"
#include "driver/select.h"
#include "driver/subid.h"

struct host_double {
	struct arena arena;
	struct attempt answer;
	bool degraded_fails;
	int tries, discards, degraded_starts, warnings;
	const char *warning;
	struct launch_decision decision;
	struct err err;
};

static void try_mapped(void *self, struct attempt *attempt)
{
	struct host_double *host = self;

	host->tries++;
	*attempt = host->answer;
}

static void discard(void *self)
{
	((struct host_double *)self)->discards++;
}

static int start_degraded(void *self, struct err *err)
{
	struct host_double *host = self;

	host->degraded_starts++;
	return host->degraded_fails ? fail(err, 0, "no Landlock") : 0;
}

static void warn(void *self, const char *text)
{
	struct host_double *host = self;

	host->warnings++;
	host->warning = text;
}

static int choose(struct host_double *host, struct launch_wish wish)
{
	struct launcher launcher = { host, try_mapped, discard, start_degraded, warn };

	wish.dir = wish.dir ? wish.dir : "/work";
	return launch_select(&host->arena, &launcher, &wish, &host->decision, &host->err);
}

static void forget(struct host_double *host)
{
	arena_free(&host->arena);
}

#define autohost __attribute__((cleanup(forget)))
#define MARKED(text)                                                               \
	{                                                                          \
		.outcome = ATTEMPT_MARKED, .needs_write = true, .marker = { text } \
	}
#define DEFAULTS ((struct launch_wish){ 0 })

static void assert_mapped(struct host_double *host, struct launch_wish wish)
{
	assert_int_equal(choose(host, wish), 0);
	assert_string_equal(launch_isolation_name(&host->decision), "mapped");
	assert_int_equal(host->discards + host->degraded_starts + host->warnings, 0);
}

static void assert_degraded(struct host_double *host, struct launch_wish wish, int warnings)
{
	assert_int_equal(choose(host, wish), 0);
	assert_string_equal(launch_isolation_name(&host->decision), "degraded");
	assert_int_equal(host->discards, host->tries);
	assert_int_equal(host->warnings, warnings);
}

static void the_good_marker_keeps_the_launch(void **state)
{
	autohost struct host_double host = { .answer = MARKED("read_rc=0 write_rc=0") };

	assert_mapped(&host, DEFAULTS);
	assert_mapped(&host, (struct launch_wish){ .isolation = ISOLATION_FULL, .uid_map = "1" });
}

static void a_read_only_directory_needs_only_the_read(void **state)
{
	autohost struct host_double good = { .answer = { ATTEMPT_MARKED, false, "read_rc=0" } };
	autohost struct host_double bad = { .answer = { ATTEMPT_MARKED, false, "read_rc=13" } };

	assert_mapped(&good, DEFAULTS);
	assert_degraded(&bad, DEFAULTS, 1);
}

static void any_other_marker_degrades(void **state)
{
	static const struct attempt answers[] = {
		MARKED("read_rc=13 write_rc=13"),
		MARKED("read_rc=0 write_rc=13"),
		MARKED("read_rc=13 write_rc=0"),
		MARKED("read_rc=0"),
		MARKED("read_rc=0 write_rc=01"),
		MARKED("x read_rc=0 write_rc=0"),
		MARKED(""),
	};

	array_each(answer, answers) {
		autohost struct host_double host = { .answer = *answer };

		assert_degraded(&host, DEFAULTS, 1);
		assert_int_equal(host.degraded_starts, 1);
	}
}

static void the_warning_names_marker_cause_cure_and_escape_hatch(void **state)
{
	autohost struct host_double host = { .answer = MARKED("read_rc=13 write_rc=13") };

	assert_degraded(&host, DEFAULTS, 1);
	assert_contains(host.warning, "degraded");
	assert_contains(host.warning, "read_rc=13 write_rc=13");
	assert_contains(host.warning, "denied the caller's own files");
	assert_contains(host.warning, "fix: work on a filesystem");
	assert_contains(host.warning, "HUTCH_UID_MAP=0");
}

static void a_timeout_an_error_or_an_exit_degrades(void **state)
{
	static const struct {
		struct attempt answer;
		const char *named;
	} cases[] = {
		{ { .outcome = ATTEMPT_TIMED_OUT }, "no answer in 5 s" },
		{ { .outcome = ATTEMPT_EXITED, .status = 139 }, "status 139" },
		{ { .outcome = ATTEMPT_FAILED, .err.text = "mount /proc" }, "mount /proc" },
		{ { .outcome = ATTEMPT_FAILED, .cure = "sudo sysctl" }, "fix: sudo sysctl" },
		{ { .outcome = ATTEMPT_EXITED, .status = 1, .marker = "read_rc=0" },
		  "marker: none" },
	};

	array_each(one, cases) {
		autohost struct host_double host = { .answer = one->answer };

		assert_degraded(&host, DEFAULTS, 1);
		assert_contains(host.warning, one->named);
	}
}

static void no_namespace_degrades_without_a_warning(void **state)
{
	autohost struct host_double host = { .answer.outcome = ATTEMPT_NOT_CREATABLE };

	assert_degraded(&host, DEFAULTS, 0);
	assert_int_equal(host.decision.reason, LAUNCH_NOT_CREATABLE);
}

static void the_escape_hatch_skips_the_probe_in_silence(void **state)
{
	static const struct launch_wish wishes[] = {
		{ .uid_map = "0" },   { .uid_map = "false" }, { .uid_map = "No" },
		{ .uid_map = "OFF" }, { .uid_map = "" },      { .isolation = ISOLATION_DEGRADED },
	};

	array_each(wish, wishes) {
		autohost struct host_double host = { .answer = MARKED("read_rc=0 write_rc=0") };

		assert_degraded(&host, *wish, 0);
		assert_int_equal(host.tries, 0);
	}
}

static void a_directory_is_decided_and_warned_of_once(void **state)
{
	autohost struct host_double host = { .answer = MARKED("read_rc=13 write_rc=13") };

	assert_degraded(&host, DEFAULTS, 1);
	assert_degraded(&host, DEFAULTS, 1);
	assert_int_equal(host.tries, 1);
	assert_int_equal(host.degraded_starts, 2);
	assert_degraded(&host, (struct launch_wish){ .dir = "/elsewhere" }, 2);
}

static void full_isolation_refuses_to_degrade(void **state)
{
	autohost struct host_double host = { .answer = MARKED("read_rc=13 write_rc=13") };
	autohost struct host_double good = { .answer = MARKED("read_rc=0 write_rc=0") };

	assert_int_equal(choose(&host, (struct launch_wish){ .isolation = ISOLATION_FULL }), -1);
	assert_contains(host.err.text, "read_rc=13");
	assert_int_equal(
		choose(&good, (struct launch_wish){ .isolation = ISOLATION_FULL, .uid_map = "0" }),
		-1);
	assert_contains(good.err.text, "unset HUTCH_UID_MAP");
	assert_int_equal(host.degraded_starts + good.degraded_starts, 0);
	assert_null(launch_isolation_name(&host.decision));
}

static void an_isolated_user_needs_only_creation_and_never_degrades(void **state)
{
	autohost struct host_double host = { .answer = MARKED("read_rc=13 write_rc=13") };
	autohost struct host_double none = { .answer.outcome = ATTEMPT_NOT_CREATABLE };

	assert_mapped(&host, (struct launch_wish){ .isolate_user = true, .uid_map = "0" });
	assert_int_equal(choose(&none, (struct launch_wish){ .isolate_user = true }), -1);
	assert_contains(none.err.text, "--isolate-user");
	assert_int_equal(none.degraded_starts, 0);
}

static void a_fault_of_the_policy_is_no_reason_to_degrade(void **state)
{
	autohost struct host_double host = { .answer = { .outcome = ATTEMPT_REFUSED,
							 .err.text = "no such path" } };

	assert_int_equal(choose(&host, DEFAULTS), -1);
	assert_string_equal(host.err.text, "no such path");
	assert_int_equal(host.discards, 1);
	assert_int_equal(host.degraded_starts, 0);
}

static void with_neither_launch_it_refuses_and_names_both_causes(void **state)
{
	autohost struct host_double host = { .answer.outcome = ATTEMPT_TIMED_OUT,
					     .degraded_fails = true };

	assert_int_equal(choose(&host, DEFAULTS), -1);
	assert_contains(host.err.text, "no answer");
	assert_contains(host.err.text, "no Landlock");
	assert_int_equal(host.warnings, 0);
}

static void subordinate_ranges_go_by_name_or_number(void **state)
{
	const char *ranges =
		"# note\nalicia:1:9\nalice:5000:0\nalice:200000:65536\r\n4242:300000:1";
	uint32_t first = 0;

	assert_true(subid_parse(ranges, "alice", 1000, &first));
	assert_int_equal(first, 200000);
	assert_true(subid_parse(ranges, "bob", 4242, &first));
	assert_int_equal(first, 300000);
	assert_false(subid_parse(ranges, "ali", 424, &first));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_good_marker_keeps_the_launch),
		cmocka_unit_test(a_read_only_directory_needs_only_the_read),
		cmocka_unit_test(any_other_marker_degrades),
		cmocka_unit_test(the_warning_names_marker_cause_cure_and_escape_hatch),
		cmocka_unit_test(a_timeout_an_error_or_an_exit_degrades),
		cmocka_unit_test(no_namespace_degrades_without_a_warning),
		cmocka_unit_test(the_escape_hatch_skips_the_probe_in_silence),
		cmocka_unit_test(a_directory_is_decided_and_warned_of_once),
		cmocka_unit_test(full_isolation_refuses_to_degrade),
		cmocka_unit_test(an_isolated_user_needs_only_creation_and_never_degrades),
		cmocka_unit_test(a_fault_of_the_policy_is_no_reason_to_degrade),
		cmocka_unit_test(with_neither_launch_it_refuses_and_names_both_causes),
		cmocka_unit_test(subordinate_ranges_go_by_name_or_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
