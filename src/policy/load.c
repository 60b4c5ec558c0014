/* Reads a policy file, whose content is untrusted, and lays it against the table of options. */
#include "policy/load.h"

#include <limits.h>

#include "base/scope.h"
#include "base/text.h"
#include "policy/network.h"

/* Opening such a name anew fails for a socket, and for a pipe that another user made. */
static int inherited_descriptor(const char *path)
{
	const char *digits = text_after(path, "/dev/fd/");
	uint64_t fd;

	if (text_equal(path, "-") || text_equal(path, "/dev/stdin"))
		return STDIN_FILENO;
	return digits && text_to_u64(digits, &fd) && fd <= INT_MAX ? (int)fd : -1;
}

static int fail_to_read(const char *path, struct err *err)
{
	if (errno == EFBIG)
		return fail(err, 0, "%s: larger than 1 MiB, the most that a policy may be", path);
	return fail(err, errno, "read %s", path);
}

int load_bytes(struct arena *arena, const char *path, struct bytes *out, struct err *err)
{
	int inherited = inherited_descriptor(path);
	autoclose int fd = inherited >= 0 ? fcntl(inherited, F_DUPFD_CLOEXEC, 0)
					  : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || file_read_fd(arena, fd, DOCUMENT_BYTES_MAX, out) < 0)
		return fail_to_read(path, err);
	return 0;
}

int load_untrusted_bytes(struct arena *arena, const char *path, struct bytes *out, struct err *err)
{
	if (file_read_untrusted(arena, AT_FDCWD, path, DOCUMENT_BYTES_MAX, out) == 0)
		return 0;
	if (errno == ELOOP)
		return fail(
			err, 0,
			"%s: must be a regular file, not a symbolic link; put a copy in its place",
			path);
	if (errno == EINVAL || errno == EISDIR || errno == ENXIO)
		return fail(err, 0, "%s: must be a regular file", path);
	return fail_to_read(path, err);
}

bool load_found_nothing(const struct err *err)
{
	return err->code == ENOENT || err->code == ENOTDIR;
}

/* YAML reads a bare "~" as null, but where a path belongs it means the home. */
static bool has_text(const struct policy_option *option, const struct node *node)
{
	if (node->kind == NODE_NULL)
		return option->traits & OPTION_PATH && text_equal(node->text, "~");
	return node->kind == NODE_SCALAR;
}

static int add_text(const struct loader *loader, const struct policy_option *option,
		    const struct node *node, const char *text)
{
	struct policy_text value = { text, loader_place(loader, node), loader->layer };

	if (entries_add(loader->arena, loader->list, option, value, loader->err) < 0)
		return fail_context(loader->err, "%s: %s", value.origin, option->name);
	return 0;
}

static int add_value(const struct loader *loader, const struct policy_option *option,
		     const struct node *node)
{
	if (!has_text(option, node))
		return refuse(loader, node, "%s: expected %s, found %s", option->name,
			      option->argument ? option->argument : "true or false",
			      node_describe(node));
	/* "hide: |" over several lines would be one path that matches nothing. */
	if (option->traits & OPTION_PATH && strchr(node->text, '\n'))
		return refuse(loader, node, "%s: the path has a line break; write a list of paths",
			      option->name);
	return add_text(loader, option, node, node->text);
}

static int add_values(const struct loader *loader, const struct policy_option *option,
		      const struct node *node)
{
	if (node->kind == NODE_NULL && !has_text(option, node))
		return 0;
	/* "hide: a, b" would be one path that matches nothing. */
	if (node->kind == NODE_SCALAR && option->traits & OPTION_PATH && strstr(node->text, ", "))
		return refuse(
			loader, node,
			"%s: write [a, b] for several paths, or [\"a, b\"] for one with a comma",
			option->name);
	if (node->kind != NODE_LIST)
		return add_value(loader, option, node);
	vec_each(item, &node->children)
		if (add_value(loader, option, *item) < 0)
			return -1;
	return 0;
}

static int add_rules(const struct loader *loader, const struct policy_option *option,
		     const struct node *map)
{
	if (map->kind == NODE_SCALAR || (map->kind == NODE_LIST && map->children.len))
		return refuse(loader, map, "%s: expected a mapping from ids to rules, found %s",
			      option->name, node_describe(map));
	for (size_t i = 0; i < map->children.len; i += 2) {
		const struct node *key = map->children.items[i];
		struct policy_rule *rule = arena_alloc(loader->arena, sizeof(*rule));

		*rule = (struct policy_rule){
			.id = { key->text, loader_place(loader, key), loader->layer },
			.file = loader->name,
			.source = map->children.items[i + 1],
		};
		vec_push(loader->arena, loader->list,
			 (struct entry){ .option = option, .value = rule->id, .rule = rule });
	}
	return 0;
}

static int read_option(const struct loader *loader, const struct policy_option *option,
		       const struct node *key, const struct node *value)
{
	if (!(option->traits & OPTION_KEY))
		return refuse(loader, key, "%s is not allowed in a file; pass --%s instead",
			      key->text, option->name);
	if (option->traits & OPTION_UNENFORCED)
		return loader_check_unenforced(loader, key, value);
	if (option->store == STORE_ENDPOINTS)
		return network_load(loader, option, value);
	if (option->store == STORE_RULES)
		return add_rules(loader, option, value);
	if (option->traits & OPTION_REPEATS)
		return add_values(loader, option, value);
	return add_value(loader, option, value);
}

static int add_fallbacks(const struct loader *loader, const char *section, const struct node *key)
{
	for (const struct policy_option *option = policy_options; option->name; option++)
		if (option->fallback && option_in_section(option, section) &&
		    add_text(loader, option, key, option->fallback) < 0)
			return -1;
	return 0;
}

static int read_map(const struct loader *loader, const char *section, const struct node *map);

static int read_section(const struct loader *loader, const char *section, const struct node *key,
			const struct node *value)
{
	if (value->kind == NODE_MAP && add_fallbacks(loader, section, key) < 0)
		return -1;
	return read_map(loader, section, value);
}

static int read_map(const struct loader *loader, const char *section, const struct node *map)
{
	strings seen = { 0 };

	if (map->kind != NODE_MAP && map->kind != NODE_NULL)
		return refuse(loader, map, "expected %s to hold lines of 'key: value', found %s",
			      section ? section : "the file", node_describe(map));
	for (size_t i = 0; i < map->children.len; i += 2) {
		const struct node *key = map->children.items[i],
				  *value = map->children.items[i + 1];
		const struct policy_option *option = option_find(section, key->text);
		const char *inner = section ? NULL : option_find_section(key->text);

		if (!option && !inner)
			return refuse(loader, key, "unknown key '%.100s'; the nearest is %s",
				      key->text,
				      option_nearest_key(loader->arena, section, key->text));
		if (!strings_add(loader->arena, &seen, option ? option->name : inner))
			return refuse(loader, key, "duplicate key '%s', in another spelling",
				      key->text);
		if ((option ? read_option(loader, option, key, value)
			    : read_section(loader, inner, key, value)) < 0)
			return -1;
	}
	return 0;
}

int load_entries(struct arena *arena, const char *name, struct bytes bytes, enum policy_layer layer,
		 entries *list, struct err *err)
{
	const struct loader loader = { arena, name, layer, list, err };
	const struct node *root;

	if (document_parse(arena, name, bytes, &root, err) < 0)
		return -1;
	return read_map(&loader, NULL, root);
}

int load_file(struct arena *arena, const char *path, enum policy_layer layer, entries *list,
	      struct err *err)
{
	struct bytes bytes;

	if (load_bytes(arena, path, &bytes, err) < 0)
		return -1;
	return load_entries(arena, path, bytes, layer, list, err);
}
