/* Checks the shapes of a policy file's nodes, which are untrusted. */
#include "policy/loader.h"

#include "base/text.h"

const char *loader_place(const struct loader *loader, const struct node *node)
{
	return arena_printf(loader->arena, "%s:%zu:%zu", loader->name, node->line, node->column);
}

const char *node_describe(const struct node *node)
{
	static const char *const kinds[] = {
		[NODE_NULL] = "nothing",
		[NODE_SCALAR] = "a single value",
		[NODE_LIST] = "a list",
		[NODE_MAP] = "a mapping",
	};

	return kinds[node->kind];
}

int loader_check_unenforced(const struct loader *loader, const struct node *key,
			    const struct node *value)
{
	if (value->kind == NODE_SCALAR ? !*value->text || strcasecmp(value->text, "false") == 0
				       : !value->children.len)
		return 0;
	return refuse(loader, key,
		      "%s is not enforced, and hutch ignores no rule; remove it or leave it empty",
		      key->text);
}

static const char *find_name(const char *const *names, const char *name)
{
	for (; names && *names; names++)
		if (option_same_name(*names, name))
			return *names;
	return NULL;
}

static int refuse_unknown(const struct loader *loader, const struct node *key,
			  const struct shape *shape)
{
	strings names = { 0 };

	for (const char *const *name = shape->keys; *name; name++)
		vec_push(loader->arena, &names, *name);
	return refuse(loader, key, "unknown key '%.100s' in %s; the nearest is %s", key->text,
		      shape->what, text_nearest(key->text, &names));
}

int loader_check_shape(const struct loader *loader, const struct node *map,
		       const struct shape *shape)
{
	strings seen = { 0 };

	if (map->kind != NODE_MAP)
		return refuse(loader, map, "expected %s, as in {%s: ...}, found %s", shape->what,
			      shape->keys[0], node_describe(map));
	for (size_t i = 0; i < map->children.len; i += 2) {
		const struct node *key = map->children.items[i];
		const char *name = find_name(shape->keys, key->text);

		if (!name && !find_name(shape->unenforced, key->text))
			return refuse_unknown(loader, key, shape);
		if (!name && loader_check_unenforced(loader, key, map->children.items[i + 1]) < 0)
			return -1;
		if (name && !strings_add(loader->arena, &seen, name))
			return refuse(loader, key, "duplicate key '%s', in another spelling",
				      key->text);
	}
	return 0;
}

int loader_check_text(const struct loader *loader, const struct node *node, const char *key)
{
	if (node->kind == NODE_SCALAR)
		return 0;
	return refuse(loader, node, "%.100s: expected a single value, found %s", key,
		      node_describe(node));
}

const struct node *node_get(const struct node *map, const char *key)
{
	for (size_t i = 0; map->kind == NODE_MAP && i < map->children.len; i += 2)
		if (option_same_name(map->children.items[i]->text, key))
			return map->children.items[i + 1];
	return NULL;
}

nodes node_items(struct arena *arena, const struct node *node)
{
	nodes items = { 0 };

	if (node && node->kind == NODE_LIST)
		vec_each(item, &node->children)
			vec_push(arena, &items, *item);
	else if (node && node->kind != NODE_NULL)
		vec_push(arena, &items, node);
	return items;
}
