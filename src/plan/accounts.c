/* Reads passwd and group. An image's are untrusted. */
#include "plan/accounts.h"

#include "base/text.h"
#include "plan/program.h"

#define ACCOUNTS_MAX_BYTES ((size_t)16 << 20)
#define GETENT "/usr/bin/getent"
#define GETENT_TIMEOUT_MS 30000

/* To the kernel the largest id means "leave it as it is". */
bool account_read_id(const char *text, uint32_t *id)
{
	uint64_t number;

	if (!text || !text_to_u64(text, &number) || number >= UINT32_MAX)
		return false;
	*id = (uint32_t)number;
	return true;
}

const char *accounts_text(struct arena *arena, const char *path)
{
	struct bytes text;

	return file_read(arena, AT_FDCWD, path, ACCOUNTS_MAX_BYTES, &text) < 0 ? "" : text.data;
}

static bool read_line(char *line, struct account *account)
{
	*account = (struct account){ .name = strsep(&line, ":") };
	strsep(&line, ":");
	if (!*account->name || strchr("#+-", *account->name) ||
	    !account_read_id(strsep(&line, ":"), &account->id))
		return false;
	account_read_id(strsep(&line, ":"), &account->gid);
	strsep(&line, ":");
	account->home = strsep(&line, ":");
	return true;
}

/* As in libc, a broken line is passed over. */
struct account accounts_find(struct arena *arena, const char *accounts, const char *name,
			     uint32_t id)
{
	char *rest = arena_strdup(arena, accounts);
	struct account account;

	for (char *line; (line = strsep(&rest, "\n"));)
		if (read_line(line, &account) &&
		    (name ? text_equal(account.name, name) : account.id == id))
			return account;
	return (struct account){ 0 };
}

/* Not getpwuid(), whose modules a static program cannot load. */
const char *accounts_home(struct arena *arena, const char *passwd, uint32_t uid)
{
	const char *const argv[] = { GETENT, "passwd", arena_printf(arena, "%u", uid), NULL };
	const struct program_call call = { .argv = argv,
					   .env.items = (const char *[]){ NULL },
					   .timeout_ms = GETENT_TIMEOUT_MS };
	struct account account = accounts_find(arena, passwd, NULL, uid);
	struct bytes line;
	struct err unused;

	if (!account.name && program_run(arena, &call, &line, &unused) == 0)
		account = accounts_find(arena, line.data, NULL, uid);
	return account.home && account.home[0] == '/' ? account.home : NULL;
}
