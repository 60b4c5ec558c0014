/*
 * Lists and removes images, under the store's lock. An image goes only while its record is locked
 * exclusively, and its pins are read after that: whoever creates a sandbox holds the image until
 * the pin is stored, so one of the two always shows.
 */
#include "image/inventory.h"

#include <stdio.h>
#include <sys/file.h>

#include "base/buf.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "image/names.h"
#include "image/record.h"

/* One look at the locked store. */
struct survey {
	const struct inventory *inventory;
	struct store store;
	int lock;
	image_names names;
	strings ids;
	struct removal *removal;
};

static void survey_close(struct survey *survey)
{
	close_fd(&survey->lock);
	layout_close(&survey->store);
}

#define autosurvey __attribute__((cleanup(survey_close)))

/* Gives 0 where there is no store. */
static int survey_open(const struct inventory *inventory, struct removal *removal,
		       struct survey *survey, struct err *err)
{
	struct arena *arena = inventory->arena;
	strings digits;

	*survey = (struct survey){ .inventory = inventory, .lock = -1, .removal = removal };

	int found = layout_open(arena, inventory->host->state_dir, &survey->store, err);
	if (found <= 0)
		return found;
	if ((survey->lock = layout_lock(&survey->store, err)) < 0 ||
	    image_names_list(&survey->store, &survey->names, err) < 0 ||
	    layout_list(&survey->store, "ids", &digits, err) < 0)
		return -1;
	vec_each(hex, &digits)
		vec_push(arena, &survey->ids, arena_printf(arena, DIGEST_PREFIX "%s", *hex));
	return 1;
}

static const char *record_path(const struct store *store, const char *id)
{
	return path_join(store->arena, "ids", digest_hex(id));
}

/* A damaged record must not keep its image from being listed or removed. */
static struct image_record read_record(const struct store *store, const char *id)
{
	autoclose int fd = file_open(store->dir, record_path(store, id), O_RDONLY);
	struct image_record record;
	struct err ignored;

	if (fd < 0 || image_record_read(store->arena, fd, id, &record, &ignored) < 0)
		return (struct image_record){ 0 };
	return record;
}

/* Unless the image is in use, nobody can start to use it while the descriptor given is open. */
static int claim(const struct survey *survey, const char *id, struct stored_image *image)
{
	const struct inventory *inventory = survey->inventory;
	int fd = store_hold(&survey->store, record_path(&survey->store, id), LOCK_EX | LOCK_NB);

	*image = (struct stored_image){
		.id = id,
		.sandboxes = inventory->pinning(inventory->arena, inventory->host, id),
	};
	image->in_use = fd < 0 || image->sandboxes.len;
	vec_each(name, &survey->names)
		if (text_equal(name->id, id))
			vec_push(inventory->arena, &image->names, name->name);
	strings_sort(&image->names);
	return fd;
}

static int newest_first(const void *left, const void *right)
{
	const struct stored_image *one = left, *other = right;

	if (one->created_s != other->created_s)
		return one->created_s > other->created_s ? -1 : 1;
	return strcmp(one->id, other->id);
}

int inventory_list(const struct inventory *inventory, stored_images *images, struct err *err)
{
	autosurvey struct survey survey;

	*images = (stored_images){ 0 };
	if (survey_open(inventory, NULL, &survey, err) < 0)
		return -1;
	vec_each(id, &survey.ids) {
		struct image_record record = read_record(&survey.store, *id);
		struct stored_image image;
		autoclose int claimed = claim(&survey, *id, &image);

		image.created_s = record.created_s;
		vec_each(chain, &record.chains)
			image.bytes += store_layer_bytes(&survey.store, *chain);
		vec_push(inventory->arena, images, image);
	}
	if (images->len)
		qsort(images->items, images->len, sizeof(images->items[0]), newest_first);
	return 0;
}

static int remove_name(const struct survey *survey, const char *name, struct err *err)
{
	const struct store *store = &survey->store;

	if (unlinkat(store->dir, image_name_path(store, name), 0) < 0)
		return fail(err, errno, "remove the name %s", name);
	vec_push(store->arena, &survey->removal->names, name);
	return 0;
}

static int remove_disks(const struct store *store, const char *id, struct err *err)
{
	strings names;

	if (layout_list(store, STORE_DISKS, &names, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	vec_each(name, &names)
		if (text_after(*name, digest_hex(id)) &&
		    unlinkat(store->dir, path_join(store->arena, STORE_DISKS, *name), 0) < 0)
			return fail(err, errno, "remove the disk of the image %.12s", *name);
	return 0;
}

static int remove_image(const struct survey *survey, const struct stored_image *image,
			struct err *err)
{
	const struct store *store = &survey->store;

	if (remove_disks(store, image->id, err) < 0)
		return -1;
	vec_each(name, &image->names)
		if (remove_name(survey, *name, err) < 0)
			return -1;
	if (unlinkat(store->dir, record_path(store, image->id), 0) < 0)
		return fail(err, errno, "remove the image %.12s", digest_hex(image->id));
	vec_push(store->arena, &survey->removal->ids, image->id);
	return 0;
}

/* A rename needs no free space, as a new directory would. The sweep then does the slow part. */
static int discard_layer(const struct survey *survey, const char *chain, struct err *err)
{
	const struct store *store = &survey->store;
	const char *path = store_layer_path(store, chain);
	autoclose int claimed = store_hold(store, path, LOCK_EX | LOCK_NB);

	if (claimed < 0)
		return errno == EWOULDBLOCK ? 0 : fail(err, errno, "lock %s/%s", store->path, path);

	uint64_t bytes = store_layer_bytes(store, chain);
	if (renameat(store->dir, path, store->dir,
		     path_join(store->arena, "tmp", random_hex(store->arena))) < 0)
		return fail(err, errno, "remove %s/%s", store->path, path);
	survey->removal->layers++;
	survey->removal->bytes += bytes;
	return 0;
}

/* A record that cannot be read might need any layer, so then none goes. */
static bool find_needed(const struct survey *survey, strings *needed)
{
	vec_each(id, &survey->ids) {
		if (strings_contain(&survey->removal->ids, *id))
			continue;

		struct image_record record = read_record(&survey->store, *id);
		if (!record.image.id)
			return false;
		vec_each(chain, &record.chains)
			strings_add(survey->store.arena, needed, *chain);
	}
	return true;
}

/* Removes the layers that no image has and no pull holds. It gives up the store's lock. */
static int collect(struct survey *survey, struct err *err)
{
	struct removal *removal = survey->removal;
	strings needed = { 0 }, layers = { 0 };

	if (find_needed(survey, &needed) && layout_list(&survey->store, "layers", &layers, err) < 0)
		return -1;
	vec_each(chain, &layers)
		if (!strings_contain(&needed, *chain) && discard_layer(survey, *chain, err) < 0)
			return -1;
	/* After a power cut, no record and no layer's name may lead to half a tree. */
	if (removal->layers && fsync(survey->store.dir) < 0)
		return fail(err, errno, "write to %s", survey->store.path);
	close_fd(&survey->lock);

	int swept = workplaces_sweep(&survey->store, err);
	if (swept < 0)
		return -1;
	removal->leftovers = (size_t)swept > removal->layers ? (size_t)swept - removal->layers : 0;
	return 0;
}

/* A digest reference that came with a tag does not keep the image once the tags are gone. */
static bool has_other_name(const struct stored_image *image, const char *name)
{
	vec_each(other, &image->names)
		if (!text_equal(*other, name) && (strchr(name, '@') || !strchr(*other, '@')))
			return true;
	return false;
}

static int refuse_in_use(const char *word, const struct stored_image *image, struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *names = text_join(&arena, &image->sandboxes, ", ");

	if (!image->sandboxes.len)
		return fail(err, 0, "%s is in use by a running sandbox; `hutch ls` lists those",
			    word);
	return fail(err, 0, "%s is in use by the sandbox%s %.1000s; `hutch rm %s` comes first",
		    word, image->sandboxes.len > 1 ? "es" : "", names,
		    image->sandboxes.len > 1 ? "NAME" : names);
}

static int remove_found(const struct survey *survey, const char *word,
			const struct image_name *found, struct err *err)
{
	struct stored_image image;
	autoclose int claimed = claim(survey, found->id, &image);

	if (found->name && has_other_name(&image, found->name))
		return remove_name(survey, found->name, err);
	return image.in_use ? refuse_in_use(word, &image, err) : remove_image(survey, &image, err);
}

int inventory_remove(const struct inventory *inventory, const char *word, struct removal *removal,
		     struct err *err)
{
	autosurvey struct survey survey;
	struct image_name name;
	int found = survey_open(inventory, removal, &survey, err);

	if (found < 0 || (found && (found = image_name_find(&survey.store, word, &name, err)) < 0))
		return -1;
	if (!found || !strings_contain(&survey.ids, name.id))
		return fail(err, 0, "there is no image %.300s; `hutch image ls` lists them", word);
	return remove_found(&survey, word, &name, err) < 0 ? -1 : collect(&survey, err);
}

int inventory_prune(const struct inventory *inventory, struct removal *removal, struct err *err)
{
	autosurvey struct survey survey;
	int found = survey_open(inventory, removal, &survey, err);

	if (found <= 0)
		return found;
	vec_each(id, &survey.ids) {
		struct stored_image image;
		autoclose int claimed = claim(&survey, *id, &image);

		if (!image.in_use && remove_image(&survey, &image, err) < 0)
			return -1;
	}
	return collect(&survey, err);
}
