/* Defines every option once, and looks them up by names that are untrusted. */
#include "policy/option.h"

#include "base/buf.h"
#include "base/text.h"
#include "policy/policy.h"

#define ANYWHERE (OPTION_FLAG | OPTION_KEY)
#define LISTS (ANYWHERE | OPTION_REPEATS)
#define PATHS (ANYWHERE | OPTION_REPEATS | OPTION_PATH)
#define FIELD(type, member) .store = type, .offset = offsetof(struct policy, member)

_Static_assert(sizeof(enum policy_home) == sizeof(unsigned), "STORE_ENUM writes an unsigned");

/* clang-format off */
const struct policy_option policy_options[] = {
	{ "read", "PATH", PATHS, value_path, FIELD(STORE_LIST, read),
	  .summary = "Show a host path, read-only, at the same place",
	  .detail = "The path must exist. With --read . the whole workspace is read-only." },
	{ "write", "PATH", PATHS, value_path, FIELD(STORE_LIST, write),
	  .summary = "Show a host path, writable, at the same place",
	  .detail = "The path must exist. Naming a protected path of the workspace, or "
		    ".git/config, lifts its protection." },
	{ "hide", "PATH|GLOB", PATHS, value_path, FIELD(STORE_LIST, hide),
	  .summary = "Mask a path, also inside the workspace",
	  .detail = "It appears empty and read-only, whatever grants it. A missing path is "
		    "skipped. Globs (*, ?, [] and **) match dot files and expand once, at launch, "
		    "to at most 4096 paths." },
	{ "env", "NAME[=VALUE]", ANYWHERE | OPTION_EXEC | OPTION_REPEATS, value_variable,
	  FIELD(STORE_LIST, env),
	  .letter = 'e',
	  .summary = "Pass a variable in, or set it" },
	{ "workdir", "DIR", ANYWHERE | OPTION_EXEC | OPTION_PATH, value_path,
	  FIELD(STORE_TEXT, workdir),
	  .letter = 'w',
	  .summary = "Start in this directory" },
	{ "tty", NULL, ANYWHERE | OPTION_EXEC, value_tty, FIELD(STORE_ENUM, tty),
	  .letter = 't', .off_letter = 'T',
	  .summary = "Force a terminal, or with -T give none" },
	{ "home", "repo|fresh", ANYWHERE, value_home, FIELD(STORE_ENUM, home),
	  .summary = "Keep the private home (default), or discard it",
	  .detail = "With repo it lasts from run to run, one for each repository. With fresh it "
		    "starts empty." },
	{ "allow", "HOST[:PORT]", LISTS, value_allow, FIELD(STORE_LIST, allow),
	  .summary = "Let connections out to a host",
	  .detail = "HOST is a name, *.example.com for one label, **.example.com for any depth, an "
		    "address, [IPv6] or a CIDR. No port means 80 and 443, and HOST:* every port. "
		    "A wildcard does not lead to private addresses, and nothing leads to loopback, "
		    "link-local or this machine's own." },
	{ "deny", "HOST[:PORT]", LISTS, value_deny, FIELD(STORE_LIST, deny),
	  .summary = "Block a host, whatever allows it",
	  .detail = "It is written as for --allow, so HOST:* blocks every port. An address or a "
		    "CIDR also blocks the names that resolve to it." },
	{ "secret", "NAME@HOST[:PORT][,...]", LISTS, value_secret, FIELD(STORE_LIST, secret),
	  .summary = "Use $NAME with HOST, and keep its value outside",
	  .detail = "Inside, the variable holds a placeholder. HOST is allowed, and in requests to "
		    "it over verified TLS the value takes the placeholder's place in the headers "
		    "Authorization, x-api-key and x-goog-api-key. The variable must be set." },
	{ "secret-header", "NAME", LISTS, value_header, FIELD(STORE_LIST, secret_header),
	  .summary = "Put secrets into this request header too" },
	{ "publish", "[HOSTPORT:]PORT", LISTS, value_publish, FIELD(STORE_LIST, publish),
	  .summary = "Offer a sandbox port on the host's loopback",
	  .detail = "A HOSTPORT of 0 picks a free one." },
	{ "host-port", "[HOSTPORT:]PORT", LISTS, value_host_port, FIELD(STORE_LIST, host_port),
	  .summary = "Offer a host loopback port in the sandbox",
	  .detail = "Inside it is localhost:PORT. No rule applies to what passes through it." },
	{ "ssh-agent", NULL, ANYWHERE, value_switch, FIELD(STORE_BOOL, ssh_agent),
	  .summary = "Share your SSH agent and known hosts",
	  .detail = "The command can use the agent's keys but not read them. The server still "
		    "needs --allow HOST:22." },
	{ "learn", "npm|pip|cargo|go|apt|github", OPTION_KEY | OPTION_REPEATS, value_tool,
	  FIELD(STORE_LIST, learn),
	  .summary = "Allow the hosts, and keep the tokens, in a tool's own settings" },
	{ "seed", "~/PATH[#KEY,...]", OPTION_KEY | OPTION_REPEATS, value_seed,
	  FIELD(STORE_LIST, seed),
	  .summary = "Copy a path of your home into the private home" },
	{ "preset", "~/FILE#KEY=VALUE", OPTION_KEY | OPTION_REPEATS, value_preset,
	  FIELD(STORE_LIST, preset),
	  .summary = "Set a key in a settings file of the private home" },
	{ "login", "~/PATH[#KEY,...]", OPTION_KEY | OPTION_REPEATS, value_login,
	  FIELD(STORE_LIST, login),
	  .summary = "Keep a file of the private home for all repositories" },
	{ "argument", "PROGRAM:WORD", OPTION_KEY | OPTION_REPEATS, value_argument,
	  FIELD(STORE_LIST, argument),
	  .summary = "Put a word before the arguments of a command of that name" },
	{ "base-url", "VARIABLE@HOST", OPTION_KEY | OPTION_REPEATS, value_base_url,
	  FIELD(STORE_LIST, base_url),
	  .summary = "Allow the gateway in a variable, and give it the secrets of HOST" },
	{ "distrust", NULL, OPTION_KEY, value_switch, FIELD(STORE_BOOL, distrust),
	  .summary = "Withhold what profiles and standing policies would entrust to the command" },
	{ "image", "REF", ANYWHERE, value_image, FIELD(STORE_TEXT, image),
	  .summary = "Run in an OCI image, which is pulled when absent",
	  .detail = "The sandbox then sees nothing of the host but what is mounted." },
	{ "driver", "native|podman|docker|kubernetes|vm", ANYWHERE, value_driver,
	  FIELD(STORE_ENUM, driver),
	  .summary = "Choose what runs the sandbox",
	  .detail = "All but native need --image. Podman and Docker run the images of their own "
		    "stores, and a cluster pulls its own." },
	{ "context", "NAME", ANYWHERE, value_context, FIELD(STORE_TEXT, context),
	  .summary = "With Kubernetes, use this kubeconfig context" },
	{ "namespace", "NAME", ANYWHERE, value_namespace, FIELD(STORE_TEXT, namespace),
	  .summary = "With Kubernetes, override the context's namespace" },
	{ "storage-class", "NAME", ANYWHERE, value_storage_class, FIELD(STORE_TEXT, storage_class),
	  .summary = "With Kubernetes, claim the volume from this class" },
	{ "disk", "SIZE", ANYWHERE, value_size, FIELD(STORE_NUMBER, disk_bytes),
	  .summary = "Size a pod's volume, or a virtual machine's disk" },
	{ "vm-kernel", "FILE", ANYWHERE | OPTION_PATH, value_path, FIELD(STORE_TEXT, vm_kernel),
	  .summary = "Boot a virtual machine from this kernel" },
	{ "mount", "SRC:DST[:ro]", LISTS, value_mount, FIELD(STORE_LIST, mount),
	  .summary = "With an image, show a host path at DST",
	  .detail = "A relative DST lies under the workspace root. None may be at or above it." },
	{ "here", NULL, ANYWHERE, value_switch, FIELD(STORE_BOOL, here),
	  .summary = "With an image, mount this directory; start in it",
	  .detail = "It keeps its name, under the workspace root." },
	{ "agent-config", "DIR", ANYWHERE | OPTION_PATH, value_path,
	  FIELD(STORE_TEXT, agent_config),
	  .summary = "Show a copy of DIR at $HUTCH_DIR/config/current" },
	{ "review", NULL, ANYWHERE | OPTION_NEGATED, value_switch, FIELD(STORE_BOOL, review),
	  .summary = "Stage workspace changes until `hutch apply`",
	  .detail = "The real workspace stays as it is, and the next such run continues from what "
		    "is staged. --no-review overrules a profile or a policy file." },
	{ "checkpoint", NULL, ANYWHERE | OPTION_NEGATED, value_switch,
	  FIELD(STORE_ENUM, checkpoint),
	  .summary = "Work in place, but keep a point for `hutch undo`",
	  .detail = "The profiles of agents turn it on, and --no-checkpoint turns it off. Of this "
		    "and --review, the one from the later layer counts." },
	{ "reuse", NULL, OPTION_FLAG, value_switch, FIELD(STORE_BOOL, reuse),
	  .summary = "Join or start this workspace's lasting sandbox",
	  .detail = "Runs with the same policy share one, with its /tmp and its servers." },
	{ "idle", "DURATION", ANYWHERE, value_duration, FIELD(STORE_NUMBER, idle_ms),
	  .summary = "Stop a lasting sandbox that is idle for this long",
	  .detail = "The default is 30m with --reuse, and never for a named sandbox." },
	{ "name", "NAME", ANYWHERE, value_name, FIELD(STORE_TEXT, name),
	  .summary = "Name the run",
	  .detail = "A name is 1 to 63 letters, digits, '_', '.' or '-', and starts with a letter "
		    "or digit." },
	{ "profile", "NAME|none", ANYWHERE | OPTION_REPEATS, value_name,
	  .summary = "Add a bundled policy, or one of yours, by name",
	  .detail = "The name none drops the profiles that were named before it." },
	{ "policy", "FILE", OPTION_FLAG | OPTION_REPEATS, value_path,
	  .summary = "Add a policy file",
	  .detail = "It may be a pipe. It needs no trust, so keep it where no sandbox can write." },
	{ "no-workspace-policy", NULL, OPTION_FLAG, value_switch,
	  .summary = "Ignore the workspace's hutch.yaml" },
	{ "isolation", "auto|full|degraded", ANYWHERE, value_isolation,
	  FIELD(STORE_ENUM, isolation),
	  .summary = "Choose the launch; full refuses to degrade",
	  .detail = "The default, auto, degrades only where the full launch does not work." },
	{ "isolate-user", NULL, ANYWHERE, value_switch, FIELD(STORE_BOOL, isolate_user),
	  .summary = "Run as a subordinate uid",
	  .detail = "Grants are then only as open as their mode bits. It needs ranges in "
		    "/etc/subuid and /etc/subgid, always has a fresh home and never degrades." },
	{ "timeout", "DURATION", ANYWHERE | OPTION_EXEC, value_duration,
	  FIELD(STORE_NUMBER, limits.timeout_ms),
	  .summary = "End the command after 500ms, 90s, 5m, 1h...",
	  .detail = "A plain number is seconds. The command gets SIGTERM, and SIGKILL 2 seconds "
		    "later." },
	{ "memory", "SIZE", ANYWHERE, value_size, FIELD(STORE_NUMBER, limits.memory_bytes),
	  .summary = "Cap memory at 512M, 1.5G...",
	  .detail = "Units are powers of 1024. Without a delegated cgroup v2 this sets "
		    "RLIMIT_DATA." },
	{ "cpus", "N", ANYWHERE, value_cpus, FIELD(STORE_NUMBER, limits.cpu_millis),
	  .summary = "Cap CPU time at 0.5, 2... CPUs",
	  .detail = "Without a delegated cgroup v2 this is refused." },
	{ "pids", "N", ANYWHERE, value_pids, FIELD(STORE_NUMBER, limits.pids),
	  .summary = "Cap the number of processes and threads",
	  .detail = "Without a delegated cgroup v2 this sets RLIMIT_NPROC, and is refused for "
		    "root." },
	{ "dry-run", NULL, ANYWHERE, value_switch, FIELD(STORE_BOOL, dry_run),
	  .summary = "Print the plan and start nothing" },
	{ "json", NULL, OPTION_FLAG, value_switch,
	  .summary = "With --dry-run, print the plan as JSON" },
	/* Not a key: a policy file must not choose a host file to overwrite. */
	{ "report", "FILE", OPTION_FLAG | OPTION_EXEC, value_path, FIELD(STORE_TEXT, report),
	  .summary = "Write how the run ended to FILE, as JSON" },
	{ "detach", NULL, OPTION_EXEC, value_switch, FIELD(STORE_BOOL, detach),
	  .summary = "Return once it has started; discard its output" },
	{ "quiet", NULL, ANYWHERE | OPTION_EXEC, value_switch, FIELD(STORE_BOOL, quiet),
	  .summary = "Print no notices" },
	{ "help", NULL, OPTION_FLAG | OPTION_EXEC, value_switch,
	  .letter = 'h',
	  .summary = "Print help" },

	{ "mode", "enforce|warn|off", OPTION_KEY | OPTION_GUARD, value_guard_mode,
	  FIELD(STORE_ENUM, guard.mode), .section = "guard" },
	{ "rules", .traits = OPTION_KEY | OPTION_GUARD | OPTION_REPEATS,
	  FIELD(STORE_RULES, guard.rules), .section = "guard" },

	/* OpenShell's schema. */
	{ "version", "1", OPTION_KEY, .parse = value_version },
	{ "include_workdir", NULL, OPTION_KEY, value_switch_negated,
	  FIELD(STORE_BOOL, openshell.exclude_workdir),
	  .section = "filesystem_policy", .fallback = "false" },
	{ "read_only", "PATH", OPTION_KEY | OPTION_REPEATS, value_literal_path,
	  FIELD(STORE_LIST, openshell.read_only), .section = "filesystem_policy" },
	{ "read_write", "PATH", OPTION_KEY | OPTION_REPEATS, value_writable_literal_path,
	  FIELD(STORE_LIST, openshell.read_write), .section = "filesystem_policy" },
	{ "compatibility", "best_effort|hard_requirement", OPTION_KEY, value_compatibility,
	  FIELD(STORE_BOOL, openshell.landlock_required), .section = "landlock" },
	{ "run_as_user", "sandbox|UID", OPTION_KEY, value_account,
	  FIELD(STORE_TEXT, openshell.run_as_user), .section = "process" },
	{ "run_as_group", "sandbox|GID", OPTION_KEY, value_account,
	  FIELD(STORE_TEXT, openshell.run_as_group), .section = "process" },
	{ "network_policies", .traits = OPTION_KEY | OPTION_REPEATS,
	  FIELD(STORE_ENDPOINTS, openshell.endpoints) },
	{ "network_middlewares", .traits = OPTION_KEY | OPTION_UNENFORCED },
	{ 0 },
};
/* clang-format on */

static bool is_separator(char letter)
{
	return letter == '_' || letter == '-';
}

bool option_same_name(const char *left, const char *right)
{
	for (; *left; left++, right++)
		if (*left != *right && !(is_separator(*left) && is_separator(*right)))
			return false;
	return !*right;
}

bool option_in_section(const struct policy_option *option, const char *section)
{
	if (!option->section || !section)
		return !option->section && !section;
	return text_equal(option->section, section);
}

const struct policy_option *option_find(const char *section, const char *name)
{
	for (const struct policy_option *option = policy_options; option->name; option++)
		if (option_in_section(option, section) && option_same_name(option->name, name))
			return option;
	return NULL;
}

const char *option_find_section(const char *name)
{
	for (const struct policy_option *option = policy_options; option->name; option++)
		if (option->section && option_same_name(option->section, name))
			return option->section;
	return NULL;
}

const char *option_nearest_flag(struct arena *arena, const char *word)
{
	/* What other tools call these. */
	static const char *const synonyms[][2] = {
		{ "net", "allow" },
		{ "network", "allow" },
		{ "port", "publish" },
		{ "p", "publish" },
	};
	strings names = { 0 };

	array_each(synonym, synonyms)
		if (text_equal(word, (*synonym)[0]))
			return (*synonym)[1];

	for (const struct policy_option *option = policy_options; option->name; option++)
		if (option->traits & (OPTION_FLAG | OPTION_EXEC))
			vec_push(arena, &names, option->name);
	return text_nearest(word, &names);
}

const char *option_nearest_key(struct arena *arena, const char *section, const char *word)
{
	strings names = { 0 };

	for (const struct policy_option *option = policy_options; option->name; option++) {
		if (!(option->traits & OPTION_KEY))
			continue;
		if (option_in_section(option, section))
			vec_push(arena, &names, option->name);
		else if (!section)
			strings_add(arena, &names, option->section);
		/* The right key in the wrong place, as a slip in indentation leaves it. */
		if (option_same_name(option->name, word))
			return option->section
				       ? arena_printf(arena, "%s, under %s", option->name,
						      option->section)
				       : arena_printf(arena, "%s, unindented", option->name);
	}
	return text_nearest(word, &names);
}

strings option_choices(struct arena *arena, const char *argument)
{
	return argument[strspn(argument, "abcdefghijklmnopqrstuvwxyz_|")]
		       ? (strings){ 0 }
		       : text_split(arena, argument, "|");
}

const char *option_usage(struct arena *arena, const struct policy_option *option)
{
	autobuf struct buf usage = { 0 };

	if (option->letter)
		buf_printf(&usage, "-%c, ", option->letter);
	buf_printf(&usage, "--%s", option->name);
	if (option->argument)
		buf_printf(&usage, " %s", option->argument);
	if (option->off_letter)
		buf_printf(&usage, "; -%c", option->off_letter);
	return arena_strdup(arena, usage.data);
}
