/* hutch image: the store of images. Their names come from archives, so they are escaped. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/explain.h"
#include "cli/say.h"
#include "image/import.h"
#include "image/inventory.h"
#include "image/layout.h"
#include "image/reference.h"
#include "image/size.h"
#include "sandbox/definition.h"
#include "sandbox/event_json.h"
#include "sandbox/state.h"

#define NO_NAME "<none>"

static int print_help(void)
{
	fputs("Usage: hutch image pull REF [--quiet]   Fetch an image from its registry\n"
	      "       hutch image load FILE            Add those of a Docker or OCI archive\n"
	      "       hutch image ls                   List them\n"
	      "       hutch image rm REF...            Remove a name; with the last, the image\n"
	      "       hutch image prune                Remove every image that no sandbox uses\n"
	      "\n"
	      "Each takes --json. FILE may be compressed, and - is standard input. For rm, as\n"
	      "for --image, REF may also be an image's ID or the start of one.\n"
	      "\n"
	      "Examples:\n"
	      "  hutch image pull debian:12\n"
	      "  docker save my-tools | hutch image load -\n"
	      "  hutch run --image my-tools --here make\n",
	      stdout);
	return 0;
}

static const char *describe_age(struct arena *arena, int64_t created_s)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = {
		{ "year", 31557600 }, { "month", 2629800 }, { "day", 86400 },
		{ "hour", 3600 },     { "minute", 60 },
	};

	if (created_s <= 0)
		return "unknown";
	array_each(unit, units) {
		int64_t count = (time(NULL) - created_s) / unit->seconds;

		if (count > 0)
			return arena_printf(arena, "%" PRId64 " %s%s", count, unit->name,
					    text_plural((uint64_t)count));
	}
	return "new";
}

static int open_state(const struct context *context, struct err *err)
{
	autoclose int state = state_open(&context->host, err);

	return state < 0 ? -1 : 0;
}

static json_t *imported_json(const struct imported *image)
{
	return json_pack("{s:s, s:o}", "id", image->id, "names", json_from_strings(&image->names));
}

static void print_imported(struct arena *arena, const char *verb, const struct imported *image)
{
	const char *id = digest_hex(image->id);

	vec_each(name, &image->names)
		printf("%s %s (%.12s)\n", verb, text_escape(arena, *name), id);
	if (!image->names.len)
		printf("%s %.12s, which has no name; use it as --image %.12s\n", verb, id, id);
}

static int image_pull_verb(const struct context *context, const struct arguments *arguments,
			   struct err *err)
{
	const char *word = arguments->operands.items[0];
	struct reference reference;
	imported_list images = { 0 };

	if (reference_parse(context->arena, word, &reference, err) < 0 ||
	    open_state(context, err) < 0 ||
	    import_pull(context->arena, &context->host, word, arguments->quiet, &images, err) < 0)
		return -1;

	struct imported *image = &images.items[0];
	vec_push(context->arena, &image->names, reference_text(context->arena, &reference));
	if (arguments->json)
		say_json(imported_json(image));
	else
		print_imported(context->arena, "pulled", image);
	return 0;
}

static int open_archive(const char *path, struct err *err)
{
	autoclose int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return fail(err, errno, "cannot open it");
	if (S_ISDIR(st.st_mode))
		return fail(err, 0, "it is a directory; try `tar -cC DIR . | hutch image load -`");
	if (isatty(fd))
		return fail(err, 0, "it is a terminal; pipe an archive in, or name a file");
	return move_fd(&fd);
}

static int image_load_verb(const struct context *context, const struct arguments *arguments,
			   struct err *err)
{
	const char *path = arguments->operands.items[0];
	autoclose int archive = open_archive(path, err);
	imported_list images = { 0 };
	json_auto_t *list = json_array();
	int result = -1;

	if (archive >= 0 && open_state(context, err) == 0)
		result = import_load(context->arena, &context->host, archive, &images, err);
	vec_each(image, &images) {
		json_array_append_new(list, imported_json(image));
		if (!arguments->json)
			print_imported(context->arena, "loaded", image);
	}
	if (result < 0)
		return fail_context(err, "load %s",
				    text_equal(path, "-") ? "standard input" : path);
	if (arguments->json)
		say_json(json_incref(list));
	return 0;
}

static struct inventory inventory_of(const struct context *context)
{
	return (struct inventory){ context->arena, &context->host, definitions_pinning };
}

static json_t *stored_json(struct arena *arena, const struct stored_image *image)
{
	const char *created = image->created_s > 0 ? explain_utc(arena, image->created_s) : NULL;

	return json_pack("{s:s, s:o, s:I, s:s?, s:b, s:o}", "id", image->id, "names",
			 json_from_strings(&image->names), "size_bytes", (json_int_t)image->bytes,
			 "created", created, "in_use", image->in_use, "sandboxes",
			 json_from_strings(&image->sandboxes));
}

/* Digest references are long, and show only for an image without a tag. */
static strings shown_names(struct arena *arena, const struct stored_image *image)
{
	strings shown = { 0 };

	vec_each(name, &image->names)
		if (!strchr(*name, '@'))
			vec_push(arena, &shown, text_escape(arena, *name));
	if (!shown.len)
		vec_push(arena, &shown,
			 image->names.len ? text_escape(arena, image->names.items[0]) : NO_NAME);
	return shown;
}

static const char *describe_use(struct arena *arena, const struct stored_image *image)
{
	if (image->sandboxes.len)
		return text_escape(arena, text_join(arena, &image->sandboxes, ", "));
	return image->in_use ? "yes" : "no";
}

static void print_table(struct arena *arena, const stored_images *images)
{
	static const char row[] = "%-*s  %-12.12s  %10s  %-10s  %s\n";
	int width = sizeof(NO_NAME) - 1;

	vec_each(image, images) {
		strings names = shown_names(arena, image);

		vec_each(name, &names)
			width = (int)strlen(*name) > width ? (int)strlen(*name) : width;
	}
	printf(row, width, "NAME", "ID", "SIZE", "AGE", "IN USE");
	vec_each(image, images) {
		strings names = shown_names(arena, image);

		vec_each(name, &names)
			printf(row, width, *name, digest_hex(image->id),
			       size_text(arena, image->bytes),
			       describe_age(arena, image->created_s), describe_use(arena, image));
	}
}

static int image_ls_verb(const struct context *context, const struct arguments *arguments,
			 struct err *err)
{
	struct inventory inventory = inventory_of(context);
	stored_images images;

	if (inventory_list(&inventory, &images, err) < 0)
		return -1;
	if (!arguments->json) {
		print_table(context->arena, &images);
		return 0;
	}

	json_t *list = json_array();
	vec_each(image, &images)
		json_array_append_new(list, stored_json(context->arena, image));
	say_json(list);
	return 0;
}

static void print_removal(struct arena *arena, const struct removal *removal)
{
	vec_each(name, &removal->names)
		printf("removed the name %s\n", text_escape(arena, *name));
	vec_each(id, &removal->ids)
		printf("removed the image %.12s\n", digest_hex(*id));
	if (removal->leftovers)
		printf("cleared up after %zu interrupted command%s\n", removal->leftovers,
		       text_plural(removal->leftovers));
	if (removal->layers)
		printf("freed %s in %zu layer%s\n", size_text(arena, removal->bytes),
		       removal->layers, text_plural(removal->layers));
}

/* What was removed before a failure is told too, except in JSON. */
static int report_removal(const struct context *context, const struct arguments *arguments,
			  const struct removal *removal, int result)
{
	if (!arguments->json)
		print_removal(context->arena, removal);
	else if (result == 0)
		say_json(json_pack(
			"{s:o, s:o, s:I, s:I}", "names", json_from_strings(&removal->names), "ids",
			json_from_strings(&removal->ids), "layers", (json_int_t)removal->layers,
			"freed_bytes", (json_int_t)removal->bytes));
	return result;
}

static int image_rm_verb(const struct context *context, const struct arguments *arguments,
			 struct err *err)
{
	struct inventory inventory = inventory_of(context);
	struct removal removal = { 0 };
	int result = 0;

	for (size_t i = 0; i < arguments->operands.len && result == 0; i++)
		result = inventory_remove(&inventory, arguments->operands.items[i], &removal, err);
	return report_removal(context, arguments, &removal, result);
}

static int image_prune_verb(const struct context *context, const struct arguments *arguments,
			    struct err *err)
{
	struct inventory inventory = inventory_of(context);
	struct removal removal = { 0 };
	int result = inventory_prune(&inventory, &removal, err);

	if (result == 0 && !arguments->json && !removal.ids.len && !removal.layers &&
	    !removal.leftovers)
		puts("nothing to remove");
	return report_removal(context, arguments, &removal, result);
}

static const struct verb {
	const char *name;
	int (*run)(const struct context *context, const struct arguments *arguments,
		   struct err *err);
	const char *operand; /* NULL where it takes none */
	bool repeats;
} verbs[] = {
	{ "pull", image_pull_verb, .operand = "REF" },
	{ "load", image_load_verb, .operand = "FILE" },
	{ "ls", .run = image_ls_verb },
	{ "rm", image_rm_verb, "REF", .repeats = true },
	{ "prune", .run = image_prune_verb },
};

static int check_operands(const struct verb *verb, const strings *operands, struct err *err)
{
	size_t most = verb->operand ? 1 : 0;

	if (verb->operand && !operands->len)
		return fail(err, 0, "image %s needs a %s", verb->name, verb->operand);
	if (!verb->repeats && operands->len > most)
		return fail(err, 0, "image %s takes %s %s, found '%.100s'", verb->name,
			    most ? "only one" : "no", verb->operand ?: "operand",
			    operands->items[most]);
	return 0;
}

static int run_verb(const struct context *context, const struct verb *verb, char **args)
{
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	if (check_operands(verb, &arguments.operands, &err) < 0)
		return arguments_refuse(context, &err);
	return verb->run(context, &arguments, &err) < 0 ? arguments_failed(&arguments, &err) : 0;
}

int cmd_image(const struct context *context, char **args)
{
	if (args[0] && arguments_is_help(args[0]))
		return print_help();
	array_each(verb, verbs)
		if (args[0] && text_equal(verb->name, args[0]))
			return run_verb(context, verb, args + 1);
	return arguments_refuse_verb(context, args[0]);
}
