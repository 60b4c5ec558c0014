/*
 * Runs kubectl. It is trusted, and so is a kubeconfig that no sandbox can have written: that can
 * name programs to run.
 */
#include "driver/kubernetes/kubectl.h"

#include "base/buf.h"
#include "base/scope.h"
#include "base/text.h"
#include "driver/kubernetes/object.h"

#define CALL_WAIT_MS 120000

/* The lines of an address. */
enum {
	ADDRESS_CONTEXT,
	ADDRESS_NAMESPACE,
	ADDRESS_FILES,
	ADDRESS_LINES
};

/* As absolute paths, since kubectl starts elsewhere. Like kubectl, it skips a missing one. */
static strings existing_files(struct arena *arena, const struct host *host, const char *list)
{
	strings names = text_split(arena, list, ":"), paths = { 0 };

	vec_each(name, &names) {
		const char *path = path_join(arena, host->cwd, *name);

		if (access(path, F_OK) == 0)
			vec_push(arena, &paths, path);
	}
	return paths;
}

/* Gives a value for KUBECONFIG: `remembered` while any of it is there, else the caller's. */
static const char *choose_files(struct arena *arena, const struct host *host,
				const char *remembered, struct err *err)
{
	const char *named = getenv("KUBECONFIG");
	const char *usual = named && *named ? named : path_join(arena, host->home, ".kube/config");
	strings paths = existing_files(arena, host, remembered);

	if (!paths.len)
		paths = existing_files(arena, host, usual);
	if (!paths.len) {
		err_set(err, 0,
			"there is no kubeconfig at %s; log in to a cluster, or set KUBECONFIG",
			usual);
		err->code = ENOENT;
		return NULL;
	}
	vec_each(path, &paths) {
		const char *doubt = program_settings_doubt(arena, host, *path);

		if (doubt) {
			err_set(err, 0, "%s may not serve as the kubeconfig, as %s", *path, doubt);
			return NULL;
		}
	}
	return text_join(arena, &paths, ":");
}

/* All of the caller's, as a credential plugin may read any. */
static strings environment(struct arena *arena, const struct host *host, const char *files)
{
	strings all = program_environment(arena, host), env = { 0 };

	vec_each(entry, &all)
		if (!text_after(*entry, "KUBECONFIG="))
			vec_push(arena, &env, *entry);
	vec_push(arena, &env, arena_printf(arena, "KUBECONFIG=%s", files));
	return env;
}

/* A context that is current now may not be so at the next command. */
static int pin_context(struct arena *arena, struct kubectl *kubectl, struct err *err)
{
	json_auto_t *printed = NULL;

	if (kubectl_run(kubectl, KUBECTL_WORDS("config", "view", "--minify", "--output=json"), NULL,
			&printed, err) < 0)
		return fail_context(err, "choose a context with --context or in the kubeconfig");

	const json_t *entry = json_array_get(object_at(json_array_get(printed, 0), "contexts"), 0);
	const char *namespace = object_text(entry, "context.namespace");
	kubectl->context = arena_strdup(arena, object_text(entry, "name"));
	if (!kubectl->namespace)
		kubectl->namespace = arena_strdup(arena, *namespace ? namespace : "default");
	if (!*kubectl->context)
		return fail(err, 0,
			    "the kubeconfig has no current context; name one with --context");
	return 0;
}

int kubectl_find(struct arena *arena, const struct host *host, const char *remembered,
		 const char **program, const char **files, struct err *err)
{
	*program = program_find(arena, host, "kubectl") ?: program_find(arena, host, "oc");
	if (!*program) {
		err_set(err, 0,
			"kubectl is not on PATH, outside the places that a sandbox can write; "
			"install it, or OpenShift's oc");
		err->code = ENOENT;
		return -1;
	}
	*files = choose_files(arena, host, remembered, err);
	return *files ? 0 : -1;
}

int kubectl_open(struct arena *arena, const struct host *host, const struct policy *policy,
		 const char **address, struct kubectl *kubectl, struct err *err)
{
	strings lines = text_split(arena, *address ?: "", "\n");
	const char *preferences = getenv("KUBERC") ?: path_join(arena, host->home, ".kube/kuberc");
	const char *files;

	if (*address && lines.len != ADDRESS_LINES)
		return fail(err, 0, "the record of its context and namespace is damaged");
	*kubectl = (struct kubectl){
		.context = *address ? lines.items[ADDRESS_CONTEXT] : policy->context.text,
		.namespace = *address ? lines.items[ADDRESS_NAMESPACE] : policy->namespace.text,
		.has_preferences = access(preferences, F_OK) == 0,
	};
	if (kubectl_find(arena, host, *address ? lines.items[ADDRESS_FILES] : "", &kubectl->program,
			 &files, err) < 0) {
		/* To those who clear up, ENOENT would say that there is no such sandbox. */
		err->code = 0;
		return -1;
	}
	kubectl->env = environment(arena, host, files);
	if (*address)
		return 0;
	if (pin_context(arena, kubectl, err) < 0)
		return -1;
	*address = arena_printf(arena, "%s\n%s\n%s", kubectl->context, kubectl->namespace, files);
	if (text_split(arena, *address, "\n").len != ADDRESS_LINES)
		return fail(err, 0,
			    "the context, the namespace or the kubeconfig's path has a line break "
			    "in it; rename it");
	return 0;
}

static struct program_call compose(struct arena *arena, const struct kubectl *kubectl,
				   const char *const *words)
{
	strings argv = { 0 };

	vec_push(arena, &argv, kubectl->program);
	vec_push(arena, &argv, *words++);
	if (kubectl->context)
		vec_push(arena, &argv, arena_printf(arena, "--context=%s", kubectl->context));
	if (kubectl->namespace)
		vec_push(arena, &argv, arena_printf(arena, "--namespace=%s", kubectl->namespace));
	/* Told to ask, it would take our silence for a no, and succeed. Old ones lack the flag. */
	if (kubectl->has_preferences && text_equal(argv.items[1], "delete"))
		vec_push(arena, &argv, "--interactive=false");
	for (; *words; words++)
		vec_push(arena, &argv, *words);
	return (struct program_call){ .argv = argv.items, .env = kubectl->env };
}

int kubectl_start(const struct kubectl *kubectl, const char *const *words, const json_t *input,
		  struct program *program, struct err *err)
{
	autoarena struct arena arena = { 0 };
	autofree char *text = input ? json_dumps(input, JSON_COMPACT) : NULL;
	struct program_call call = compose(&arena, kubectl, words);

	call.input = (struct bytes){ text, text ? strlen(text) : 0 };
	call.timeout_ms = CALL_WAIT_MS;
	return program_start(&call, program, err);
}

/* Before its conclusion, kubectl logs each failed attempt, in a line that ends with a quote. */
static int quote(struct err *err)
{
	autoarena struct arena arena = { 0 };
	const char *text = arena_strdup(&arena, err->text);

	for (const char *logged; (logged = strstr(text, " err=\""));) {
		const char *end = logged + strlen(" err=\"");

		while (*end && *end != '"')
			end += end[0] == '\\' && end[1] ? 2 : 1;
		if (!*end || end[1] != ' ')
			break;
		text = end + 2;
	}
	return fail(err, 0, "kubectl: %s", text_after(text, "error: ") ?: text);
}

static int read_objects(struct bytes text, json_t **objects, struct err *err)
{
	json_auto_t *all = json_array();

	for (size_t at = 0; (at += strspn(text.data + at, " \n")) < text.len;) {
		json_error_t end;
		json_auto_t *one =
			json_loadb(text.data + at, text.len - at, JSON_DISABLE_EOF_CHECK, &end);

		if (!one)
			return fail(err, 0, "kubectl printed something other than JSON: %s",
				    end.text);
		if (text_equal(object_text(one, "kind"), "List"))
			json_array_extend(all, json_object_get(one, "items"));
		else
			json_array_append(all, one);
		at += (size_t)end.position;
	}
	*objects = json_incref(all);
	return 0;
}

int kubectl_finish(struct program *program, json_t **objects, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct bytes text;
	int status = program_finish(&arena, program, &text, err);

	if (status)
		return status < 0 ? -1 : quote(err);
	return objects ? read_objects(text, objects, err) : 0;
}

int kubectl_run(const struct kubectl *kubectl, const char *const *words, const json_t *input,
		json_t **objects, struct err *err)
{
	struct program program;

	if (kubectl_start(kubectl, words, input, &program, err) < 0)
		return -1;
	return kubectl_finish(&program, objects, err);
}

int kubectl_converse(const struct kubectl *kubectl, const char *const *words,
		     struct program *program, struct err *err)
{
	autoarena struct arena arena = { 0 };
	struct program_call call = compose(&arena, kubectl, words);

	return program_converse(&call, program, err);
}

int kubectl_dismiss(struct program *program, uint64_t wait_ms, struct err *err)
{
	int status = program_dismiss(program, wait_ms, err);

	return status > 0 ? quote(err) : status;
}

void kubectl_abandon(struct program *program)
{
	struct err unused;

	if (program->pid)
		program_dismiss(program, 0, &unused);
}

bool kubectl_was_forbidden(const struct err *err)
{
	return strcasestr(err->text, "forbidden") != NULL;
}
