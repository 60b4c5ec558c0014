/* Works out who a command is in an image. The image's user and account files are untrusted. */
#include "base/text.h"
#include "plan/accounts.h"
#include "plan/guest/resolve.h"

#define DEFAULT_ID 1000
#define DEFAULT_NAME "sandbox"
#define NAME_MAX_BYTES 255

/* One half of USER[:GROUP]. */
struct half {
	const char *kind, *file, *key; /* for messages */
	const char *accounts;          /* the text of that file */
	const char *word;              /* empty when nothing names it */
	bool from_policy;
};

/* An id of 0 stands for the default. The name is NULL where the image has none. */
static int look_up(struct arena *arena, const struct half *half, struct account *account,
		   struct err *err)
{
	const char *word = half->word;
	uint32_t id = 0;

	if (!word[strspn(word, "0123456789")]) {
		if (*word && !account_read_id(word, &id))
			return fail(err, 0,
				    "its %s %.100s is above the largest id, %u; set process.%s in "
				    "a policy",
				    half->kind, word, UINT32_MAX - 1, half->key);
		*account = accounts_find(arena, half->accounts, NULL, id);
		account->id = id;
		return 0;
	}
	*account = accounts_find(arena, half->accounts, word, 0);
	if (account->name || half->from_policy || text_equal(word, "root"))
		return 0;
	return fail(err, 0,
		    "its %s '%.100s' is not in its %s; give USER a number, or set process.%s in a "
		    "policy",
		    half->kind, word, half->file, half->key);
}

static const char *name_of(struct arena *arena, const struct half *half,
			   const struct account *account)
{
	const char *name = account->name
				   ? account->name
				   : accounts_find(arena, half->accounts, NULL, account->id).name;

	if (name && strlen(name) <= NAME_MAX_BYTES)
		return name;
	if (!accounts_find(arena, half->accounts, DEFAULT_NAME, 0).name)
		return DEFAULT_NAME;
	return arena_printf(arena, DEFAULT_NAME "%u", account->id);
}

static void override(struct half *half, const struct policy_text *asked)
{
	half->from_policy = asked->text != NULL;
	if (asked->text)
		half->word = asked->text;
}

int identity_resolve(struct arena *arena, const struct image *image,
		     const struct openshell *openshell, struct identity *identity, struct err *err)
{
	char *rest = arena_copy(arena, image->user.data, image->user.len);
	struct half user = { "user", "/etc/passwd", "run_as_user", image->passwd, "", false };
	struct half group = { "group", "/etc/group", "run_as_group", image->group, "", false };
	struct account owner, team;

	if (strlen(rest) != image->user.len &&
	    !(openshell->run_as_user.text && openshell->run_as_group.text))
		return fail(err, 0, "its USER has a NUL in it; build the image with a plain one");
	user.word = strsep(&rest, ":");
	group.word = rest ? rest : "";
	override(&user, &openshell->run_as_user);
	override(&group, &openshell->run_as_group);
	if (look_up(arena, &user, &owner, err) < 0 || look_up(arena, &group, &team, err) < 0)
		return -1;

	if (!owner.id)
		owner = (struct account){ .id = DEFAULT_ID };
	if (!*group.word)
		team = (struct account){ .id = owner.name ? owner.gid : owner.id };
	if (!team.id)
		team = (struct account){ .id = DEFAULT_ID };
	*identity = (struct identity){ owner.id, team.id, name_of(arena, &user, &owner),
				       name_of(arena, &group, &team) };
	return 0;
}

struct identity identity_of_ids(struct arena *arena, const struct image *image, uint32_t uid,
				uint32_t gid)
{
	return (struct identity){ uid, gid,
				  name_of(arena, &(struct half){ .accounts = image->passwd },
					  &(struct account){ .id = uid }),
				  name_of(arena, &(struct half){ .accounts = image->group },
					  &(struct account){ .id = gid }) };
}
