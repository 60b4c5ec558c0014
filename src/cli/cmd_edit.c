/*
 * hutch edit: opens an editor on the workspace root, over SSH. The sandbox names the root, so it
 * reaches the editor only escaped, inside a URI.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/names.h"
#include "cli/say.h"
#include "plan/program.h"
#include "sandbox/service.h"
#include "ssh/config.h"

#define EDIT_VERSION 1
#define EDITOR_NAMES "code, cursor or zed"

static const struct editor {
	const char *name;
	const char *program; /* distributions rename Zed's */
	const char *option, *uri_start;
} editors[] = {
	{ "code", "code", "--folder-uri", "vscode-remote://ssh-remote+" },
	{ "cursor", "cursor", "--folder-uri", "vscode-remote://ssh-remote+" },
	{ "zed", "zed", NULL, "ssh://" },
	{ "zed", "zeditor", NULL, "ssh://" },
	{ "zed", "zedit", NULL, "ssh://" },
};

struct choice {
	const struct editor *editor;
	const char *path;
};

static int print_help(void)
{
	fputs("Usage: hutch edit [NAME] [--editor code|cursor|zed] [--json]\n"
	      "\n"
	      "Opens VS Code, Cursor or Zed on a named sandbox's workspace root, over SSH,\n"
	      "after `hutch ssh-config --install`. Without --editor it takes the one that\n"
	      "$VISUAL or $EDITOR names, or else the first that is installed.\n"
	      "\n"
	      "The editor runs a server in the sandbox and trusts it. While it is connected, a\n"
	      "hostile program in the sandbox can use it to run commands on the host, as you.\n"
	      "\n"
	      "Examples:\n"
	      "  hutch edit dev\n"
	      "  hutch edit dev --editor zed\n",
	      stdout);
	return 0;
}

static const char *editor_name(const char *word)
{
	array_each(editor, editors)
		if (text_equal(word, editor->program))
			return editor->name;
	return NULL;
}

static const char *usual_editor(struct arena *arena)
{
	static const char *const variables[] = { "VISUAL", "EDITOR" };

	array_each(variable, variables) {
		strings words = text_split(arena, getenv(*variable) ?: "", " \t");
		const char *name = words.len ? editor_name(path_name(words.items[0])) : NULL;

		if (name)
			return name;
	}
	return NULL;
}

/* Any, if `name` is NULL. */
static bool find_editor(const struct context *context, const char *name, struct choice *choice)
{
	array_each(editor, editors) {
		if (name && !text_equal(name, editor->name))
			continue;
		*choice = (struct choice){ editor, program_find(context->arena, &context->host,
								editor->program) };
		/* That one is the event daemon of ZFS. */
		if (choice->path && !text_ends_with(choice->path, "/sbin/zed"))
			return true;
	}
	return false;
}

static int choose_editor(const struct context *context, const char *asked, struct choice *choice,
			 struct err *err)
{
	if (find_editor(context, asked ?: usual_editor(context->arena), choice) ||
	    (!asked && find_editor(context, NULL, choice)))
		return 0;
	return fail(err, 0,
		    "found no %s on PATH, outside the places that a sandbox can write; install "
		    "it, or connect another editor after `hutch ssh-config --install`",
		    asked ?: EDITOR_NAMES);
}

static const char *uri_of(struct arena *arena, const struct editor *editor, const char *name,
			  const char *root)
{
	autobuf struct buf uri = { 0 };

	buf_printf(&uri, "%s%s" SSH_HOST_SUFFIX, editor->uri_start, name);
	for (const unsigned char *at = (const unsigned char *)root; *at; at++)
		buf_printf(&uri, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
	return arena_strdup(arena, uri.data);
}

static int launch(const struct context *context, const struct choice *choice, const char *uri,
		  struct err *err)
{
	const char *option = choice->editor->option;
	const struct program_call call = {
		.argv = (const char *[]){ choice->path, option ?: uri, option ? uri : NULL, NULL },
		.env = program_environment(context->arena, &context->host),
		.shares_signals = true,
		.shares_stderr = true,
		.shown = true,
	};
	int status = program_run(context->arena, &call, NULL, err);

	return status > 0 ? fail(err, 0, "%s failed with status %d", choice->path, status) : status;
}

static int edit(const struct context *context, const char *name, const char *asked, bool json,
		struct err *err)
{
	struct arena *arena = context->arena;
	struct ssh_installation installation;
	struct choice choice;

	if (choose_editor(context, asked, &choice, err) < 0)
		return -1;

	const char *root = service_find_root(arena, &context->host, name, err);
	if (!root)
		return -1;
	if (!text_equal(root, text_to_utf8(arena, root)))
		return fail(err, 0, "no editor can open %s, as that path is not UTF-8; rename it",
			    root);
	if (ssh_config_install(arena, &context->host, &installation, err) < 0)
		return -1;
	if (installation.changed)
		say("%s now includes %s", installation.config, installation.included);
	say("opening %s of %s; while %s is connected, the sandbox can act on the host through it",
	    root, name, choice.editor->name);

	const char *uri = uri_of(arena, choice.editor, name, root);
	if (launch(context, &choice, uri, err) < 0)
		return -1;
	if (json)
		say_json(json_pack("{s:i, s:s, s:s, s:s}", "version", EDIT_VERSION, "name", name,
				   "editor", choice.editor->name, "uri", uri));
	return 0;
}

int cmd_edit(const struct context *context, char **args)
{
	autonamed struct named sandbox = NAMED_NONE;
	struct arguments arguments;
	const char *asked = NULL;
	struct err err;

	if (arguments_read(context, args, &arguments, &err) < 0)
		return arguments_refuse(context, &err);
	if (arguments.help)
		return print_help();
	vec_each(word, &arguments.editors) {
		asked = editor_name(*word);
		if (asked)
			continue;
		err_set(&err, 0, "--editor: expected " EDITOR_NAMES ", found '%.100s'", *word);
		return arguments_refuse(context, &err);
	}

	const char *name = arguments_optional_name(&arguments, &err);
	if (!name)
		return arguments_refuse(context, &err);
	if (name_resolve(context, name, CHOOSE_LASTING_RUNNING, &sandbox, &err) <= 0 ||
	    edit(context, sandbox.name, asked, arguments.json, &err) < 0)
		return arguments_failed(&arguments, &err);
	return 0;
}
