/* Makes the text of those files. The image's accounts and links are untrusted. */
#include "plan/guest/etc.h"

#include "base/text.h"
#include "plan/accounts.h"
#include "plan/guest/resolve.h"
#include "plan/guest/steps.h"

/* What libc reads of an image's own could name services that are out of reach, or leave out DNS. */
#define NSSWITCH_CONF                                                                     \
	"passwd: files\ngroup: files\nshadow: files\nhosts: files dns\nnetworks: files\n" \
	"protocols: files\nservices: files\nethers: files\nrpc: files\n"

static void add_file(struct arena *arena, etc_files *files, const char *path, const char *content)
{
	vec_push(arena, files, (struct plan_file){ path, content });
}

static const char *with_line(struct arena *arena, const char *text, const char *line)
{
	return arena_printf(arena, "%s%s%s", text, !*text || text_ends_with(text, "\n") ? "" : "\n",
			    line);
}

/* ssh, git and whoami give up on an id without a name. */
static void name_the_user(struct arena *arena, const struct guest *guest, etc_files *files)
{
	const struct image *image = guest->image;
	const struct identity *who = &guest->identity;

	if (!accounts_find(arena, image->passwd, NULL, who->uid).name)
		add_file(arena, files, "/etc/passwd",
			 with_line(arena, image->passwd,
				   arena_printf(arena, "%s:x:%u:%u:%s:%s:/bin/sh\n", who->user,
						who->uid, who->gid, who->user,
						strchr(guest->root, ':') ? "/" : guest->root)));
	if (!accounts_find(arena, image->group, NULL, who->gid).name)
		add_file(arena, files, "/etc/group",
			 with_line(arena, image->group,
				   arena_printf(arena, "%s:x:%u:\n", who->group, who->gid)));
}

/* Most images' /etc/profile sets PATH afresh, and agents run their commands in login shells. */
const char *guest_login_script(struct arena *arena, const strings *env)
{
	autobuf struct buf script = { 0 };

	buf_add_text(&script, "export PATH='");
	vec_each(entry, env)
		for (const char *at = text_after(*entry, "PATH="); at && *at; at++)
			buf_printf(&script, *at == '\'' ? "'\\%c'" : "%c", *at);
	buf_add_text(&script, "'\"${PATH:+:$PATH}\"\n");
	return arena_strdup(arena, script.data);
}

etc_files guest_etc_files(struct arena *arena, const struct guest *guest, const char *hostname,
			  const char *login_script)
{
	etc_files files = { 0 };
	struct layer_file dir;

	name_the_user(arena, guest, &files);
	if (layers_find(arena, guest->image, "/etc/profile.d", &dir) && S_ISDIR(dir.stat.st_mode))
		add_file(arena, &files, path_join(arena, dir.path, "00-hutch.sh"), login_script);
	add_file(arena, &files, "/etc/resolv.conf", RESOLV_CONF);
	/* Programs look up the machine's own name, which would else show as a blocked host. */
	add_file(arena, &files, "/etc/hosts",
		 arena_printf(arena, "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n",
			      hostname));
	add_file(arena, &files, "/etc/nsswitch.conf", NSSWITCH_CONF);
	return files;
}
