/* hutch ssh-config: what lets ssh and its relatives reach NAME.hutch. */
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "plan/accounts.h"
#include "ssh/config.h"

static void print_help(void)
{
	puts("Usage: hutch ssh-config [--install] [--json]\n"
	     "\n"
	     "Prints the block for ~/.ssh/config with which ssh, scp, sftp, rsync, git and\n"
	     "editors reach a running sandbox as NAME.hutch. The sandbox needs no sshd and no\n"
	     "open port.\n"
	     "\n"
	     "Options:\n"
	     "  --install   Write it to ~/.ssh/hutch.conf, and include that from ~/.ssh/config\n"
	     "  --json      Print JSON\n"
	     "\n"
	     "Examples:\n"
	     "  hutch ssh-config --install\n"
	     "  ssh box.hutch make test\n"
	     "  ssh -L 3000:localhost:3000 box.hutch");
}

static void warn_of_other_home(const struct context *context)
{
	const char *home = accounts_home(context->arena, context->host.passwd, context->host.uid);

	if (home && !text_equal(path_resolve_partly(context->arena, home), context->host.real_home))
		say("ssh looks in the account's home, %s, and not in $HOME; give it -F "
		    "%s/.ssh/config",
		    home, context->host.home);
}

static int install(const struct context *context, const struct arguments *arguments)
{
	struct ssh_installation done;
	struct err err;

	if (ssh_config_install(context->arena, &context->host, &done, &err) < 0)
		return arguments_failed(arguments, &err);
	if (arguments->json)
		say_json(json_pack("{s:o, s:o, s:b}", "config", say_json_text(done.config),
				   "included", say_json_text(done.included), "changed",
				   done.changed));
	else
		say("%s %s %s; `ssh NAME.hutch` enters a running sandbox", done.config,
		    done.changed ? "now includes" : "already includes", done.included);
	warn_of_other_home(context);
	return 0;
}

int cmd_ssh_config(const struct context *context, char **args)
{
	struct arguments arguments;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help) {
		print_help();
		return 0;
	}
	if (arguments.operands.len) {
		err_set(&err, 0, "one block serves every sandbox, so leave out '%.100s'",
			arguments.operands.items[0]);
		return arguments_refuse(context, &err);
	}
	if (arguments.install)
		return install(context, &arguments);

	const char *block = ssh_config_block(context->arena, &context->host, &err);
	if (!block)
		return arguments_failed(&arguments, &err);
	if (arguments.json)
		say_json(json_pack("{s:o}", "block", say_json_text(block)));
	else
		fputs(block, stdout);
	return 0;
}
