/* What stays masked even where a share would show it, unless the user names that very path. */
#include "base/landlock.h"
#include "base/text.h"
#include "plan/places.h"
#include "plan/view.h"

#define SOCKET_TABLE_MAX_BYTES ((size_t)16 << 20)

/* uid 0 owns these, so it needs no capability to read them. */
static const char *const root_secrets[] = {
	"/etc/NetworkManager/system-connections",
	"/etc/apt/auth.conf",
	"/etc/apt/auth.conf.d",
	"/etc/credstore",
	"/etc/credstore.encrypted",
	"/etc/docker/key.json",
	"/etc/dropbear",
	"/etc/gshadow",
	"/etc/gshadow-",
	"/etc/ipsec.secrets",
	"/etc/krb5.keytab",
	"/etc/kubernetes",
	"/etc/letsencrypt",
	"/etc/openvpn",
	"/etc/pki/tls/private",
	"/etc/rancher",
	"/etc/security/opasswd",
	"/etc/shadow",
	"/etc/shadow-",
	"/etc/ssl/private",
	"/etc/sudoers",
	"/etc/sudoers.d",
	"/etc/wireguard",
	"/etc/wpa_supplicant",
	"/sys/firmware",
	"/sys/kernel/debug",
	"/sys/kernel/tracing",
};

static void mask_host_keys(struct view *view)
{
	strings names;

	dir_list(view->arena, AT_FDCWD, "/etc/ssh", 4096, &names);
	vec_each(name, &names)
		if (text_after(*name, "ssh_host_") && !text_ends_with(*name, ".pub"))
			view_mask(view, path_join(view->arena, "/etc/ssh", *name));
}

/* Where Landlock cannot deny connecting, the sockets that are listening now are covered. */
static void mask_sockets(struct view *view)
{
	struct bytes table;
	strings seen = { 0 };

	if (file_read(view->arena, AT_FDCWD, "/proc/net/unix", SOCKET_TABLE_MAX_BYTES, &table) < 0)
		return;

	strings lines = text_split(view->arena, table.data, "\n");
	vec_each(line, &lines) {
		const char *path = strstr(*line, " /");
		struct resolved found;

		if (path && strings_add(view->arena, &seen, path + 1) &&
		    path_resolve(view->arena, path + 1, &found) == 0 &&
		    S_ISSOCK(found.stat.st_mode) && view_shows(view, found.path))
			view_guard(view, MOUNT_MASK, &found, NULL);
	}
}

static bool shows_part_of_home(const struct view *view)
{
	vec_each(share, &view->shares)
		if (share_is_host(share) && (path_below(share->path, view->host->real_home) ||
					     path_below(view->host->real_home, share->path)))
			return true;
	return false;
}

void plan_secrets(struct view *view)
{
	const struct host *host = view->host;

	if (shows_part_of_home(view))
		for (const char *const *secret = home_secrets; *secret; secret++)
			view_mask(view, path_join(view->arena, host->real_home, *secret));
	/* It holds the other repositories' homes and the record of which policies are trusted. */
	if (view_shows(view, host->state_dir))
		vec_push(view->arena, &view->guards,
			 (struct guard){
				 .kind = MOUNT_MASK, .path = host->state_dir, .directory = true });
	if (host->uid == 0 && !view->policy->isolate_user) {
		array_each(secret, root_secrets)
			view_mask(view, *secret);
		mask_host_keys(view);
	}
	if (!view->request->degraded && host->landlock_abi < LANDLOCK_ABI_UNIX)
		mask_sockets(view);
}
