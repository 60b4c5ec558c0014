/* Which options go with which driver. What cannot be carried out stops a launch before it begins.
 */
#include "driver/remote/remote.h"

#include "driver/select.h"

#define COPY_INSTEAD "leave it out, and copy files with `hutch upload` and `hutch download`"

/* A file may hold the settings of a driver that is not in use, but a flag was typed for this run.
 */
static int check_stray(const struct policy *policy, struct err *err)
{
	const struct {
		const struct policy_text *value;
		enum policy_driver driver;
		const char *name;
	} settings[] = {
		{ &policy->context, DRIVER_KUBERNETES, "kubernetes" },
		{ &policy->namespace, DRIVER_KUBERNETES, "kubernetes" },
		{ &policy->storage_class, DRIVER_KUBERNETES, "kubernetes" },
		{ &policy->vm_kernel, DRIVER_VM, "vm" },
	};

	array_each(setting, settings)
		if (setting->value->text && setting->value->layer == LAYER_FLAGS &&
		    setting->driver != policy->driver)
			return fail(err, 0, "%s is for --driver %s; add that, or leave it out",
				    setting->value->origin, setting->name);
	return 0;
}

static int check_host_paths(const struct policy *policy, const char *noun, struct err *err)
{
	const policy_list *const lists[] = { &policy->mount, &policy->read, &policy->write };

	if (policy->here)
		return fail(err, 0,
			    "--here: a %s cannot mount this machine's directories; " COPY_INSTEAD,
			    noun);
	array_each(list, lists)
		vec_each(asked, *list)
			return fail(err, 0,
				    "%s: a %s cannot mount this machine's %s; " COPY_INSTEAD,
				    asked->origin, noun, asked->text);
	return 0;
}

int remote_check_policy(const struct policy *policy, struct err *err)
{
	const struct remote_kind *kind = remote_kind_of(policy->driver);

	if (check_stray(policy, err) < 0)
		return -1;
	if (!kind && policy->disk_bytes)
		return fail(
			err, 0,
			"--disk sizes a pod's volume or a virtual machine's disk, and cannot limit "
			"this sandbox; add --driver kubernetes or vm, or leave it out");
	if (!kind)
		return 0;
	if (launch_need_image(policy, kind->name, err) < 0)
		return -1;
	if (policy->isolate_user)
		return fail(
			err, 0,
			"--isolate-user: a %s has none of your files or ids as it is; leave it out",
			kind->noun);
	if (policy->isolation == ISOLATION_FULL)
		return fail(
			err, 0,
			"--isolation full: within a %s hutch makes no namespaces, and confines by "
			"Landlock and seccomp; give --isolation auto",
			kind->noun);
	if (policy->limits.pids && !kind->own_kernel)
		return fail(
			err, 0,
			"--pids: a %s cannot ask for such a limit, and RLIMIT_NPROC would count "
			"others' processes; leave it out, and see the kubelet's podPidsLimit",
			kind->noun);
	return check_host_paths(policy, kind->noun, err);
}
