/* Puts a machine together from the policy, and starts and ends it. The guest is untrusted. */
#include "driver/vm/vm.h"

#include <sched.h>

#include "base/scope.h"
#include "base/text.h"
#include "driver/await.h"
#include "driver/vm/console.h"
#include "driver/vm/disk.h"
#include "driver/vm/initramfs.h"
#include "image/size.h"
#include "image/store.h"
#include "plan/guest/etc.h"

#define DEFAULT_MEMORY_BYTES ((uint64_t)2 << 30)
#define MIN_MEMORY_BYTES ((uint64_t)256 << 20)
#define DEFAULT_DISK_BYTES ((uint64_t)20 << 30)
#define DEFAULT_CPUS_MAX 4
#define BOOT_WAIT_S 120
#define LAST_WORDS_S 3
#define CLAIM_WAIT_S (MINDER_GRACE_S + 10)

struct vm {
	struct vm_parts parts;
	uint64_t disk_bytes;
	struct minder minder;
};

int vm_find_parts(struct arena *arena, const struct host *host, const struct policy *policy,
		  struct vm_parts *parts, struct err *err)
{
	if (qemu_find(arena, host, &parts->qemu, err) < 0 ||
	    kernel_find(arena, host, policy->vm_kernel.text, &parts->kernel, err) < 0)
		return -1;
	parts->formatter = vm_disk_find_formatter(arena, host, err);
	return parts->formatter ? 0 : -1;
}

/* An emulated machine boots more slowly with each CPU. */
static unsigned count_cpus(const struct limits *limits, bool emulated)
{
	cpu_set_t set;
	uint64_t ours =
		sched_getaffinity(0, sizeof(set), &set) == 0 ? (uint64_t)CPU_COUNT(&set) : 1;
	uint64_t asked = limits->cpu_millis ? (limits->cpu_millis + 999) / 1000
			 : emulated         ? 1
					    : DEFAULT_CPUS_MAX;

	return (unsigned)(asked < ours ? asked : ours);
}

/* Not in open(): to stop or remove a machine takes neither QEMU nor a kernel. */
static int design(struct remote *remote, struct err *err)
{
	const struct policy *policy = remote->policy;
	struct vm *vm = remote->own;
	struct qemu *qemu = &vm->parts.qemu;

	if (vm_find_parts(remote->arena, remote->host, policy, &vm->parts, err) < 0)
		return -1;
	qemu->name = remote->name;
	qemu->memory_mib = (policy->limits.memory_bytes ?: DEFAULT_MEMORY_BYTES) >> 20;
	qemu->cpus = count_cpus(&policy->limits, qemu->no_kvm);
	qemu->keeps_disk = remote->lasting;
	vm->disk_bytes = policy->disk_bytes ?: DEFAULT_DISK_BYTES;
	return 0;
}

static int vm_open(struct remote *remote, struct err *err)
{
	const struct policy *policy = remote->policy;
	struct arena *arena = remote->arena;

	if (policy->limits.memory_bytes && policy->limits.memory_bytes < MIN_MEMORY_BYTES)
		return fail(err, 0,
			    "--memory is all that a virtual machine has, its kernel too; give at "
			    "least %s",
			    size_text(arena, MIN_MEMORY_BYTES));
	if (policy->disk_bytes &&
	    (policy->disk_bytes < VM_DISK_MIN_BYTES || policy->disk_bytes > VM_DISK_MAX_BYTES))
		return fail(err, 0, "--disk must be from %s to %s for a virtual machine",
			    size_text(arena, VM_DISK_MIN_BYTES),
			    size_text(arena, VM_DISK_MAX_BYTES));
	remote->own = arena_alloc(arena, sizeof(struct vm));
	remote->address = "local";
	return 0;
}

static int make_initramfs(struct remote *remote, const struct kernel *kernel, struct err *err)
{
	const struct guest *guest = remote->guest;
	struct machine_spec spec = {
		.uid = guest->identity.uid,
		.gid = guest->identity.gid,
		.hostname = remote->name,
		.root = guest->root,
		.key_hash = remote_key_hash(remote),
		.env = guest->image->env,
	};
	etc_files files =
		guest_etc_files(remote->arena, guest, spec.hostname, ". " GUEST_LOGIN_SCRIPT "\n");

	vec_each(file, &files)
		vec_push(remote->arena, &spec.files,
			 (struct machine_file){ file->path, file->content });
	return initramfs_make(remote->host, kernel, &spec, err);
}

static int open_image(const struct remote *remote, struct err *err)
{
	const struct guest *guest = remote->guest;
	int fd = image_disk(remote->host, guest->image->id, guest->identity.uid,
			    guest->identity.gid, err);

	if (await_readable(-1, 0) == EINTR) {
		close_fd(&fd);
		return fail(err, EINTR, "make a disk of the image");
	}
	return fd < 0 ? fail_context(err, "make a disk of the image %s", guest->image->reference)
		      : fd;
}

static int open_disk(struct remote *remote, struct err *err)
{
	const struct vm *vm = remote->own;

	if (!vm_disk_exists(remote->dir)) {
		if (!remote->is_new)
			vec_push(remote->arena, &remote->notices,
				 "the machine's disk is gone, so it begins again from the image");
		if (vm_disk_make(remote->host, vm->parts.formatter, remote->dir, vm->disk_bytes,
				 err) < 0)
			return -1;
	}
	return vm_disk_claim(remote->dir, CLAIM_WAIT_S, err);
}

static int vm_start(struct remote *remote, struct err *err)
{
	struct vm *vm = remote->own;
	const struct vm_parts *parts = &vm->parts;
	autoclose int kernel = -1, initramfs = -1, image = -1, disk = -1;

	if (design(remote, err) < 0)
		return -1;
	if ((kernel = file_open(AT_FDCWD, parts->kernel.path, O_RDONLY)) < 0)
		return fail(err, errno, "open the kernel %s", parts->kernel.path);
	if ((initramfs = make_initramfs(remote, &parts->kernel, err)) < 0 ||
	    (image = open_image(remote, err)) < 0 || (disk = open_disk(remote, err)) < 0)
		return -1;
	if (parts->qemu.no_kvm)
		vec_push(remote->arena, &remote->notices,
			 arena_printf(remote->arena,
				      "the machine runs by software emulation, which is slow: %s",
				      parts->qemu.no_kvm));

	const int files[QEMU_STREAM] = { [QEMU_KERNEL] = kernel,
					 [QEMU_INITRAMFS] = initramfs,
					 [QEMU_IMAGE] = image,
					 [QEMU_DISK] = disk };
	return minder_start(remote->host, &parts->qemu, files, &vm->minder, err);
}

static int vm_connect(struct remote *remote, struct remote_stream *stream, struct err *err)
{
	struct vm *vm = remote->own;
	int copy = fcntl(vm->minder.stream, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return fail(err, errno, "connect to the virtual machine");
	/* The minder learns of the keeper's end when the last of these closes. */
	close_fd(&vm->minder.line);
	*stream = (struct remote_stream){ move_fd(&vm->minder.stream), copy };
	return 1;
}

/* This ends the machine: only one that fails to power off is known to hang. */
static const char *vm_explain(struct remote *remote)
{
	struct vm *vm = remote->own;
	struct machine_end end;

	if (!vm->minder.pid)
		return NULL;
	minder_end(&vm->minder, LAST_WORDS_S, &end);
	return vm_console_report(remote->arena, &end);
}

/* Another process's machine ends by itself once its keeper has, and then lets go of the disk. */
static int end_machine(struct remote *remote, uint8_t grace_s, struct err *err)
{
	struct vm *vm = remote->own;
	struct machine_end end = { 0 };

	if (vm->minder.pid)
		minder_end(&vm->minder, grace_s, &end);
	if (grace_s && end.overdue)
		vec_push(
			remote->arena, &remote->notices,
			arena_printf(remote->arena,
				     "the virtual machine did not power off within %u seconds, and "
				     "was killed; what it had not synced may be lost",
				     grace_s));

	autoclose int disk = vm_disk_claim(remote->dir, CLAIM_WAIT_S, err);
	return disk < 0 && err->code != ENOENT ? -1 : 0;
}

static int vm_stop(struct remote *remote, struct err *err)
{
	return end_machine(remote, remote->lasting ? MINDER_GRACE_S : 0, err);
}

static int vm_remove(struct remote *remote, struct err *err)
{
	return end_machine(remote, 0, err);
}

static json_t *vm_describe(struct remote *remote, struct err *err)
{
	const struct vm *vm = remote->own;
	const struct qemu *qemu = &vm->parts.qemu;
	struct arena *arena = remote->arena;

	if (design(remote, err) < 0)
		return NULL;

	strings argv = qemu_arguments(arena, qemu);
	json_t *command = json_array();
	vec_each(word, &argv)
		json_array_append_new(command, json_string(text_to_utf8(arena, *word)));
	return json_pack("{s:s, s:s, s:s, s:I, s:i, s:I, s:o}", "kernel",
			 text_to_utf8(arena, vm->parts.kernel.path), "release",
			 vm->parts.kernel.release, "acceleration", qemu->no_kvm ? "none" : "kvm",
			 "memory", (json_int_t)qemu->memory_mib << 20, "cpus", (int)qemu->cpus,
			 "disk", (json_int_t)vm->disk_bytes, "command", command);
}

const struct remote_kind remote_vm = {
	.name = "vm",
	.noun = "virtual machine",
	.from_store = true,
	.own_kernel = true,
	.limited_by = "machine",
	.answer_wait_s = BOOT_WAIT_S,
	.open = vm_open,
	.start = vm_start,
	.connect = vm_connect,
	.explain = vm_explain,
	.stop = vm_stop,
	.remove = vm_remove,
	.describe = vm_describe,
};
