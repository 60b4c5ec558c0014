/* The command's environment: what is known to hold no secret, and what the policy adds. */
#include "base/text.h"
#include "plan/view.h"

#define SECRET_DISTINCT_LEN 8
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char *const passed[] = {
	/* Terminal and language. Not all of LC_*, which ssh users borrow to carry other things. */
	"CLICOLOR",
	"CLICOLOR_FORCE",
	"COLORTERM",
	"COLUMNS",
	"EDITOR",
	"FORCE_COLOR",
	"LANG",
	"LANGUAGE",
	"LC_ADDRESS",
	"LC_ALL",
	"LC_COLLATE",
	"LC_CTYPE",
	"LC_IDENTIFICATION",
	"LC_MEASUREMENT",
	"LC_MESSAGES",
	"LC_MONETARY",
	"LC_NAME",
	"LC_NUMERIC",
	"LC_PAPER",
	"LC_TELEPHONE",
	"LC_TIME",
	"LESS",
	"LINES",
	"LOCALE_ARCHIVE",
	"LS_COLORS",
	"MANPATH",
	"NO_COLOR",
	"PAGER",
	"PATH",
	"SHELL",
	"TERM",
	"TERMINFO",
	"TERMINFO_DIRS",
	"TERM_PROGRAM",
	"TERM_PROGRAM_VERSION",
	"TZ",
	"TZDIR",
	"VISUAL",
	/* Git. */
	"EMAIL",
	"GIT_AUTHOR_DATE",
	"GIT_AUTHOR_EMAIL",
	"GIT_AUTHOR_NAME",
	"GIT_COMMITTER_DATE",
	"GIT_COMMITTER_EMAIL",
	"GIT_COMMITTER_NAME",
	"GIT_EDITOR",
	"GIT_PAGER",
	/* Toolchains. */
	"AR",
	"CC",
	"CFLAGS",
	"CI",
	"CONDA_DEFAULT_ENV",
	"CONDA_PREFIX",
	"CPATH",
	"CPPFLAGS",
	"CUDA_HOME",
	"CXX",
	"CXXFLAGS",
	"GOROOT",
	"JAVA_HOME",
	"LDFLAGS",
	"LD_LIBRARY_PATH",
	"LIBRARY_PATH",
	"NODE_ENV",
	"NODE_PATH",
	"PKG_CONFIG_PATH",
	"PYENV_VERSION",
	"PYTHONDONTWRITEBYTECODE",
	"PYTHONPATH",
	"PYTHONUNBUFFERED",
	"RBENV_VERSION",
	"RUSTFLAGS",
	"RUSTUP_TOOLCHAIN",
	"RUST_BACKTRACE",
	"SOURCE_DATE_EPOCH",
	"VIRTUAL_ENV",
};

static void pass(struct view *view, const char *name)
{
	const char *value = getenv(name);

	if (value)
		view_setenv(view, name, value);
}

/* The longest, as one value may hold another. A short one occurs in other text by chance. */
static const struct secret *secret_at(const struct plan *plan, const char *text)
{
	const struct secret *found = NULL;

	vec_each(secret, &plan->egress.secrets)
		if (text_after(text, secret->value) &&
		    strlen(secret->value) >=
			    (found ? strlen(found->value) + 1 : SECRET_DISTINCT_LEN))
			found = secret;
	return found;
}

const char *plan_without_secrets(struct arena *arena, const struct plan *plan, const char *text)
{
	autobuf struct buf clean = { 0 };
	const char *rest = text;

	for (const char *at = text; plan->egress.secrets.len && *at;) {
		const struct secret *secret = secret_at(plan, at);

		if (secret) {
			buf_printf(&clean, "%.*s%s", (int)(at - rest), rest, secret->placeholder);
			rest = at + strlen(secret->value);
		}
		at = secret ? rest : at + 1;
	}
	return clean.len ? arena_printf(arena, "%s%s", clean.data, rest) : text;
}

/* --env may pass the secret itself, or another variable that holds it. */
static void withhold_secrets(struct view *view)
{
	vec_each(entry, &view->plan->env) {
		const char *value = strchr(*entry, '=') + 1;
		const char *name = arena_copy(view->arena, *entry, (size_t)(value - 1 - *entry));
		const char *clean = plan_without_secrets(view->arena, view->plan, value);

		vec_each(secret, &view->plan->egress.secrets)
			if (text_equal(name, secret->name) && text_equal(value, secret->value))
				clean = secret->placeholder;
		if (clean != value)
			*entry = arena_printf(view->arena, "%s=%s", name, clean);
	}
}

void plan_environment(struct view *view)
{
	const char *user = view->policy->isolate_user ? "nobody" : view->host->user;

	view_setenv(view, "PATH", DEFAULT_PATH);
	array_each(name, passed)
		pass(view, *name);
	view_setenv(view, "HOME", view->home);
	view_setenv(view, "TMPDIR", view->tmp_dir);
	view_setenv(view, "PWD", view->plan->cwd);
	view_setenv(view, "USER", user);
	view_setenv(view, "LOGNAME", user);
	view_setenv(view, "HUTCH_SANDBOX", view->request->name);

	vec_each(asked, &view->policy->env) {
		const char *equals = strchr(asked->text, '=');

		if (equals)
			view_setenv(view,
				    arena_copy(view->arena, asked->text,
					       (size_t)(equals - asked->text)),
				    equals + 1);
		else
			pass(view, asked->text);
	}
	if (view->plan->egress.secrets.len)
		withhold_secrets(view);
}
