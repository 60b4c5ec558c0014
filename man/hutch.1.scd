hutch(1)

# NAME

hutch - run a command in a rootless sandbox

# SYNOPSIS

*hutch run* [_OPTIONS_] [--] _COMMAND_ [_ARGUMENT_...]

*hutch create* _NAME_ [_OPTIONS_]++
*hutch exec* _NAME_ [_OPTIONS_] [--] _COMMAND_ [_ARGUMENT_...]++
*hutch shell* [_NAME_] [_OPTIONS_]++
*hutch ls* [_CLUSTER_] [*--json*]++
*hutch inspect* [_NAME_] [*--json*]++
*hutch start* _NAME_ [*--json*]++
*hutch stop*|*rm* _NAME_... [_CLUSTER_] [*--json*]++
*hutch edit* [_NAME_] [*--editor* *code*|*cursor*|*zed*] [*--json*]++
*hutch agent-config* _NAME_ _DIR_ [*--json*]

*hutch diff* [_NAME_] [*--stat*] [*--json*] [*--* _PATH_...]++
*hutch apply*|*discard* [_NAME_] [*--json*] [*--* _PATH_...]++
*hutch undo* [_NAME_] [*--list*|*--point* _N_] [*--json*] [*--* _PATH_...]

*hutch upload* _NAME_ [*--all*] [*-q*] [*--json*] _LOCAL_ [_DEST_]++
*hutch download* _NAME_ [*-q*] [*--json*] _PATH_ [_LOCAL_]++
*hutch ssh-config* [*--install*] [*--json*]

*hutch image* *pull* _REF_ | *load* _FILE_ | *ls* | *rm* _REF_... | *prune* [*--json*]

*hutch why* [_NAME_] [*--json*]++
*hutch logs* [_NAME_] [*-f*] [*--json*]++
*hutch allow*|*revoke* _NAME_ [*--save*] [*--json*] _HOST_[:_PORT_]... [*--host-port* _PORT_]...++
*hutch forward* _NAME_ [_HOSTPORT_:]_PORT_ [*--json*]

*hutch guard* [*--json*] [*--* _COMMAND_]++
*hutch hook* [*install*|*uninstall*] _AGENT_ [*--block-only*|*--wrap*] [*--json*]

*hutch policy check* _FILE_ [*--json*]++
*hutch policy show* [_OPTIONS_] [*--json*]++
*hutch policy trust* [*--json*]

*hutch doctor* [*--json*]++
*hutch* [_COMMAND_] *--help*++
*hutch --version*

# DESCRIPTION

*hutch* runs a command as you, on your project, with the rest of your home, your
other processes and all but the allowed hosts out of its reach. It needs no root
and no daemon.

The _workspace_ is the enclosing git work tree, or else the current directory.
It is writable at its own path. System directories are read-only. The home keeps
its path but is private, as are /tmp, /run, /dev and /proc. The environment is
an allowlist.

Git hooks, and untracked editor task files and agent settings, are read-only.
Settings in .git/config that would make git on the host run a program are
reverted. *--write* of such a path lifts its protection.

Where user namespaces are forbidden, *hutch* uses the _degraded_ launch, which
confines the command by Landlock and seccomp alone. What it may not reach is then
closed instead of absent, $HOME and $TMPDIR name the private places, and
*--review* and the native driver's images are refused. *hutch doctor* tells which
launch a host gets, and lists the gaps.

Standard output belongs to the command, or to the JSON that was asked for.
*hutch* speaks on standard error.

# COMMANDS

*.* as _NAME_, or none where it is optional, means this workspace's sandbox.

*run*
	Run one command in a throwaway sandbox. With *--reuse*, runs that have the
	same workspace and policy share one.

*create* _NAME_
	Start a sandbox that lasts until it is removed, and return once it is ready.
	It takes the options of *run*, but for *--name*, *--report* and *--reuse*.
	*--timeout* is the default for each command.

*exec* _NAME_ _COMMAND_
	Run a command in a named sandbox. What it leaves in the background lives on,
	and its later output is discarded; an interruption or a timeout ends all that
	it started. It takes *-e*, *-w*, *-t*, *-T*, *--timeout*, *--report* and
	*--quiet*. With *--detach* it returns once the command has started.

*shell* [_NAME_]
	The same for the sandbox's $SHELL, else bash, else sh.

*ls*, *inspect* [_NAME_]
	List the sandboxes; tell one's state and policy.

*stop* _NAME_...
	End every process in a sandbox. A named one keeps its files, except those in
	/tmp.

*start* _NAME_
	Start a stopped sandbox, with the policy and the image that it was created
	with. Secrets and the variables of *--env* _NAME_ are read again.

*rm* _NAME_...
	Stop a sandbox and remove it, without asking. The workspace, mounts and the
	repository's private home stay.

*edit* [_NAME_]
	Open VS Code, Cursor or Zed on a named sandbox's workspace root, over SSH,
	after *ssh-config --install*. Without *--editor* it takes the one that
	$VISUAL or $EDITOR names, or else the first that is installed. The editor
	trusts the server that it runs inside: while it is connected, a hostile
	program in the sandbox can use it to run commands on the host.

*agent-config* _NAME_ _DIR_
	Replace $HUTCH_DIR/config/current with a read-only copy of _DIR_, in one
	step. _DIR_ may hold only plain files and directories: up to 1 GiB, 100,000
	entries and 64 levels.

*diff* [_NAME_] [*--* _PATH_...]
	Show what *--review* has staged, or else what the last run with
	*--checkpoint* changed, as a patch for *git apply*. Files that can make the
	host run code are flagged first.

*apply*, *discard* [_NAME_] [*--* _PATH_...]
	Take what is staged into the workspace, or drop it. A flagged file is taken
	only if it is itself a _PATH_. If a file has changed on both sides, *apply*
	names it and changes nothing.

*undo* [_NAME_] [*--* _PATH_...]
	Reverse the last apply, checkpointed run or undo, sparing what has changed
	since. *--list* shows the points, and *--point* picks one. A workspace keeps
	50 points, for 30 days, and 2 GiB of older content. Rebuildable directories,
	such as node_modules, are not recorded.

*upload* _NAME_ _LOCAL_ [_DEST_]
	Copy into a running sandbox as *cp -r* would, keeping modes, times and links.
	_DEST_ starts at the workspace root, and is that root by default. What git
	ignores is sent only with *--all*. What *--hide* covers is left out for a pod or
	a virtual machine, and is sent to any other sandbox.

*download* _NAME_ _PATH_ [_LOCAL_]
	Copy out of the workspace root, by default into the current directory. Links
	that lead out of the copy are left out. A .git that is there already is not
	changed; a new one has the sandbox's hooks and settings, which git obeys.

*ssh-config*
	Print the block with which *ssh*(1), *scp*, *sftp*, *rsync* and *git* reach a
	running sandbox as _NAME_.hutch. *--install* writes it to ~/.ssh/hutch.conf,
	and includes that at the top of ~/.ssh/config. Sessions start in the workspace
	root. *-L* and *-D* connect from inside, under the sandbox's policy; *-R*, X11
	and agent forwarding are refused. A connection carries up to 256 channels.

*image pull* _REF_, *image load* _FILE_
	Fetch an image from its registry; add those of a Docker or OCI archive, where
	*-* is standard input.

*image ls*, *image rm* _REF_..., *image prune*
	List the images; remove a name, and with the last the image; remove every
	image that no sandbox uses. A running or stopped sandbox keeps its image.

*why* [_NAME_]
	Tell what the network blocked, the flag that would allow each, and the hosts
	that the agent has asked for.

*logs* [_NAME_]
	Print the audit trail. With *-f*, follow it until the sandbox ends.

*allow*, *revoke* _NAME_ _HOST_[:_PORT_]...
	Change a running sandbox at once; *.* is the workspace's only one. *--save*
	also keeps the change for the repository, and with *.* needs none running.

*forward* _NAME_ [_HOSTPORT_:]_PORT_
	Make a port of a running sandbox reachable on the host's loopback, until this
	command is interrupted or the sandbox stops. A _HOSTPORT_ of 0 picks a free
	one.

*guard* [*--* _COMMAND_]
	Judge shell commands without running them: each is blocked, rewritten to run
	in a sandbox, or allowed. With _COMMAND_, explain the verdict and exit with 1
	on a block. Without, answer each JSON line on standard input with another.

*hook install* _AGENT_, *hook uninstall* _AGENT_
	Add the command guard to the settings of an agent on the host, or remove it.
	_AGENT_ is *claude*, *codex*, *gemini*, *cursor* or *hermes*. Each of its shell
	commands is then blocked with a reason or run in a sandbox; its own file
	tools are not covered. With *--block-only* nothing is sandboxed. That is the
	default for *cursor* and *hermes*, whose own rules may not match a rewritten
	command; *--wrap* overrides it.

*hook* _AGENT_
	Answer the tool call on standard input in that agent's protocol. Inside a
	sandbox it only blocks.

*policy check* _FILE_
	Tell whether a policy file, and the profiles that it names, are valid.
	Whether its paths exist shows with *run --dry-run*.

*policy show*
	Print what all layers make together, as a policy file with each value's
	origin in a comment. It takes the options of *run*. A hutch.yaml that is
	not trusted is left out, with a notice.

*policy trust*
	Accept the workspace's hutch.yaml as it is now. Where there is none, forget
	the ones that were accepted.

*doctor*
	Find out what this host can enforce, by trying it, and name the fix for
	each gap.

# INSIDE A SANDBOX

There *hutch* has these commands. They grant nothing.

*policy*
	List what is allowed now.

*why* [_HOST_[:_PORT_]]
	Tell why connections failed.

*request* _HOST_[:_PORT_] [_REASON_]
	Ask for a host. The user sees that in *hutch why*, and answers with *hutch
	allow* or *hutch revoke*.

# OPTIONS

These are the options of *run* and *create*.

Options end at *--* or at the first word of the command. A value follows its
option as the next word or after *=*, and a switch can be turned off with
*=false*. Abbreviations are refused.

; The table of options goes here.

# IMAGES

With *--image* the sandbox's files are the image's, and it sees nothing of the
host but what is mounted. A throwaway run discards its changes to them.

The command runs as the image's USER, or as 1000:1000 where that is unset or
root. Your uid maps to that user, who owns every file of the image. The image's
ENV applies, except HOME, and its entrypoint is not run.

The _workspace root_ is the home and the starting directory: the image's
WORKDIR, or /sandbox where that is unset or /.

A pull uses the logins of *docker login* and *podman login*, and verifies every
digest.

With *--driver podman* or *--driver docker* the image comes from that engine's
store, which *hutch image* does not manage, and runs in a container with the same
policy. There the image's files keep their owners, and only the workspace root
lasts across *stop* and *start*. Podman must be rootless, and Docker's daemon
local. On rootful Docker a writable mount makes the command run as your uid; on
rootless Docker it is refused.

# PODS AND VIRTUAL MACHINES

With *--driver kubernetes* a sandbox is a pod, made through your *kubectl* and
kubeconfig, with a claim that *stop* keeps and *rm* deletes. With *--driver vm* it
is a QEMU machine without a network device, whose disk lasts until *rm*.

On both the workspace root is /sandbox, whatever the image's WORKDIR. No path of
the host can be mounted, so *--here*, *--mount*, *--read* and *--write* are refused;
use *upload* and *download*. Egress leaves from your machine, and secrets stay
there. While that is away a pod's processes and files live on, and egress stops.

_CLUSTER_ is any of *--driver kubernetes*, *--context* _NAME_ and *--namespace* _NAME_.
With it *ls*, *stop* and *rm* go by the cluster, and so also know the sandboxes that
were made on other machines.

# NETWORK

Nothing leaves a sandbox unless a rule allows it. Allowed hosts work for any TCP
client with no proxy settings; UDP never leaves. A _HOST_ is a name, a wildcard
(\*.example.com for one label, \*\*.example.com for any), an address or a CIDR.
No port means 80 and 443, and :\* every port. A denial beats a grant.

No rule reaches this machine's own or link-local addresses, and a wildcard
reaches no private one. A TLS server name or an HTTP Host must be the name that
was connected to. TLS is terminated only for a secret or a request rule, with a
CA of the sandbox's own that clients inside trust.

The limits are 4096 open connections; 64 KiB for a TLS ClientHello or the head
of a request, and 256 KiB for that of a response; and 30 seconds for connecting
and for a handshake or head that has begun.

# POLICY

A policy file is YAML whose keys are the long options above. It may also hold
the OpenShell keys _version_, _filesystem\_policy_, _landlock_, _process_ and
_network\_policies_.

```
read: [~/datasets]
hide: [.env, "**/*.pem"]
memory: 4G
```

The layers are, from first to last: the defaults, profiles, your policy.yaml,
the workspace's hutch.yaml, what *--save* kept, *--policy* files and flags. Lists
add up, and a later single value wins. *hide* beats every grant. Where one path is in both
*read* and *write* the later layer wins, and within a layer *read* does.

A relative path starts at the current directory in a flag, and at the workspace
in a file. A path may start with ~ for your home. A grant is refused if it leads
out of an area that the sandbox can write through a symbolic link in that area.

The key _guard_ steers *hutch guard*. Its _mode_ is enforce, warn or off, and its
_rules_ map ids to rules, or to off. *hutch policy check* tries their examples.

```
guard:
  rules:
    git-branch-delete: off
    no-destroy:
      match: {command: terraform destroy}
      reason: This deletes live infrastructure.
      instead: run terraform plan -destroy.
```

A hutch.yaml counts once *hutch policy trust* has recorded its SHA-256 for the
repository. Until then, and after every change, *hutch run* shows the file and
asks on a terminal, and refuses elsewhere.

# EXIT STATUS

*hutch run* and *hutch exec* exit with the command's own status, or with:

*124*
	The time given by *--timeout* ran out.

*125*
	*hutch* itself failed, or was used wrongly.

*126*
	The command is not executable.

*127*
	The command was not found.

*128* + _n_
	The command was ended by signal _n_.

The other commands exit with 0, with 1 on failure and with 2 on wrong usage.
Once its shell has started, *hutch shell* exits as that does.

# ENVIRONMENT

*HUTCH_UID_MAP*
	When it is 0, false, no, off or empty, *hutch* uses the degraded launch
	without trying the mapped one and without a warning.

*HUTCH_PAGER*, *PAGER*, *NO_COLOR*
	How *hutch diff* writes to a terminal. An empty pager means none.

*HTTPS_PROXY*, *HTTP_PROXY*, *ALL_PROXY*, *NO_PROXY*
	The HTTP proxy through which allowed hosts and registries are reached.

*DOCKER_HOST*, *DOCKER_CONTEXT*
	The daemon of *--driver docker*, chosen as by *docker*(1).

*KUBECONFIG*
	The clusters of *--driver kubernetes*, as for *kubectl*(1).

*HUTCH_KUBERNETES_PATIENCE*
	How many seconds a pod may wait for a node or a volume. The default is 30.

*REGISTRY_AUTH_FILE*, *DOCKER_CONFIG*
	Where a pull first looks for logins.

*SSL_CERT_FILE*, *SSL_CERT_DIR*
	CAs that *hutch* and the clients inside trust, beside the system's.

*XDG_CONFIG_HOME*, *XDG_STATE_HOME*
	Where the files below are. The defaults are ~/.config and ~/.local/state.

# FILES

_hutch.yaml_
	The workspace's policy, at its root.

_$XDG\_CONFIG\_HOME/hutch/policy.yaml_
	Your policy for every run.

_$XDG\_CONFIG\_HOME/hutch/profiles/NAME.yaml_
	Your profiles. One of these replaces a bundled profile of the same name.

_PREFIX/share/hutch/profiles/_
	The bundled profiles. *npm*, *pip*, *cargo*, *go* and *apt*, or *dev* for all,
	allow the registries and mirrors that you use. *github* lets git and gh use
	your token. *claude*, *codex*, *gemini*, *opencode* and *aider* are chosen
	by the command's name. *read-only* makes the workspace read-only and the home
	fresh. *untrusted* stages changes, and withholds secrets and logins.

_PREFIX/share/hutch/policy.schema.json_
	A JSON Schema of policy files, for editors.

_$XDG\_STATE\_HOME/hutch/_
	Each repository's private home, trust record and saved rules; audit trails;
	agents' logins; named sandboxes; images; staged changes and undo points; and
	the record of each run, from which the next command clears up after a crash.

_/run/hutch/bin/hutch_, _/run/hutch/agent.sock_
	In a sandbox: its *hutch*, and the socket that answers it in JSON lines.
	$HUTCH_DIR is /run/hutch, or what stands for it in the degraded launch.

# EXAMPLES

Build and test with a file of secrets masked:

	hutch run --hide .env make test

Run a coding agent that can push, and never sees a token:

	hutch run --profile github claude

Reach one API with a secret, and serve a page to the host:

	hutch run --secret API_TOKEN@api.example.com --publish 3000 npm start

Keep a server running, and test against it:

	hutch create dev --publish 3000++
hutch exec dev --detach npm run dev++
hutch exec dev npm test

Build the current directory with an image's tools:

	hutch run --image gcc:14 --here make

Let an agent work on a copy, and take part of the result:

	hutch run --review claude++
hutch diff++
hutch apply -- src

Work in a virtual machine, and bring the result home:

	hutch create dev --driver vm --image node:22 --profile npm++
hutch upload dev .++
hutch exec dev npm run build++
hutch download dev dist

Look around and change nothing:

	hutch run --profile read-only bash

Give a script some data, a variable and limits:

	hutch run --read ~/datasets -e SEED=1 --memory 4G --timeout 10m ./train.py

See what a run would be given:

	hutch run --dry-run --policy ci.yaml make

# SEE ALSO

*landlock*(7), *user_namespaces*(7), *seccomp*(2), *subuid*(5)
