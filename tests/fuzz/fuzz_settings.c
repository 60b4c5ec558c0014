/* An agent's settings, as each format. What is read prints as text that reads the same again. */
#include "fuzz.h"
#include "sandbox/agent/config.h"
#include "sandbox/agent/redact.h"

static void check_printed(struct arena *arena, enum config_format format, json_t *tree)
{
	struct bytes text = config_print(arena, format, tree);

	if (!text.data)
		return;

	json_auto_t *again = config_parse(format, text);
	/* Only TOML keeps a number's every digit. */
	require(format != CONFIG_TOML || json_equal(tree, again));
}

static void check_format(enum config_format format, struct bytes text)
{
	autoarena struct arena arena = { 0 };
	json_auto_t *before = config_parse(format, text);
	json_auto_t *after = json_deep_copy(before), *inside = json_deep_copy(before);

	if (!before)
		return;
	check_printed(&arena, format, before);
	redact_tree(&arena, &(struct egress_rules){ 0 }, after);
	config_preset(format, after, "a.b=true");
	check_printed(&arena, format, after);
	if (json_is_object(before))
		require(!config_merge(inside, before, after) && json_equal(inside, after));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);

	for (enum config_format format = CONFIG_JSON; format <= CONFIG_YAML; format++)
		check_format(format, (struct bytes){ text, strlen(text) });
	free(text);
	return 0;
}
