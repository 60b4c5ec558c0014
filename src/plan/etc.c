/* The few files under /etc that must read differently inside. The host's /etc is trusted. */
#include <glob.h>

#include "base/text.h"
#include "plan/accounts.h"
#include "plan/view.h"

#define PROFILE "/etc/profile"
#define SSH_CONFIG "/etc/ssh/ssh_config"
#define SSH_FILES_MAX 64
#define SSH_FILE_MAX_BYTES ((size_t)1 << 20)

static void add_account(struct view *view, const char *path, const char *accounts, unsigned id,
			const char *line)
{
	const char *separator = !*accounts || text_ends_with(accounts, "\n") ? "" : "\n";

	if (!accounts_find(view->arena, accounts, NULL, id).name)
		view_replace_file(view, path,
				  arena_printf(view->arena, "%s%s%s\n", accounts, separator, line));
}

/* ssh, git and whoami give up on a uid without a name. */
static void name_the_caller(struct view *view)
{
	const struct host *host = view->host;
	const char *home = strpbrk(view->home, ":\n") ? "/" : view->home;

	if (view->policy->isolate_user)
		return;
	add_account(view, "/etc/passwd", host->passwd, host->uid,
		    arena_printf(view->arena, "%s:x:%u:%u:%s:%s:/bin/sh", host->user, host->uid,
				 host->gid, host->user, home));
	add_account(view, "/etc/group", accounts_text(view->arena, "/etc/group"), host->gid,
		    arena_printf(view->arena, "%s:x:%u:", host->user, host->gid));
}

static void list_included(struct view *view, const char *text, strings *files)
{
	strings lines = text_split(view->arena, text, "\n");

	vec_each(line, &lines) {
		const char *start = *line + strspn(*line, " \t");

		if (strncasecmp(start, "include", strlen("include")) != 0)
			continue;

		strings patterns = text_split(view->arena, start + strlen("include"), " \t=\"");
		vec_each(pattern, &patterns) {
			glob_t matches;

			if (glob(path_join(view->arena, "/etc/ssh", *pattern), 0, NULL, &matches) ==
			    0)
				for (size_t i = 0; i < matches.gl_pathc; i++)
					strings_add(view->arena, files,
						    arena_strdup(view->arena, matches.gl_pathv[i]));
			globfree(&matches);
		}
	}
}

/*
 * ssh refuses an included file unless root or the user owns it, and root's files belong to nobody
 * inside. Copies belong to the user.
 */
static void copy_ssh_includes(struct view *view)
{
	strings files = { 0 };

	vec_push(view->arena, &files, SSH_CONFIG);
	for (size_t i = 0; i < files.len && i < SSH_FILES_MAX; i++) {
		struct bytes text;

		if (file_read(view->arena, AT_FDCWD, files.items[i], SSH_FILE_MAX_BYTES, &text) < 0)
			continue;
		if (i > 0)
			view_replace_file(view, files.items[i], text.data);
		list_included(view, text.data, &files);
	}
}

/* As the system's list, so that ssh finds it whichever home the account has. */
static void name_known_hosts(struct view *view)
{
	struct bytes text;

	if (file_read(view->arena, AT_FDCWD, SSH_CONFIG, SSH_FILE_MAX_BYTES, &text) == 0)
		view_replace_file(
			view, SSH_CONFIG,
			arena_printf(
				view->arena,
				"%s\nMatch all\nGlobalKnownHostsFile /etc/ssh/ssh_known_hosts %s\n",
				text.data, view->known_hosts));
}

/* SSH gives a login shell, and Debian's /etc/profile sets a PATH without the user's toolchains. */
static void keep_path_at_login(struct view *view)
{
	struct bytes text;

	if (file_read(view->arena, AT_FDCWD, PROFILE, SSH_FILE_MAX_BYTES, &text) == 0)
		view_replace_file(view, PROFILE,
				  arena_printf(view->arena,
					       "hutch_path=$PATH\n%s\n"
					       "case :$PATH: in *:\"$hutch_path\":*) ;; "
					       "*) PATH=$hutch_path:$PATH ;; esac\n"
					       "unset hutch_path\n",
					       text.data));
}

void plan_etc(struct view *view)
{
	if (view->request->degraded)
		return;
	name_the_caller(view);
	if (view->host->uid != 0)
		copy_ssh_includes(view);
	if (view->request->kept_dir)
		keep_path_at_login(view);
	if (view->known_hosts)
		name_known_hosts(view);
}
