hutch(1)

# NAME

hutch - run a command in a rootless sandbox

# SYNOPSIS

*hutch run* [_OPTIONS_] [--] _COMMAND_ [_ARGUMENT_...]

*hutch why* [_NAME_] [*--json*]++
*hutch logs* [_NAME_] [*-f*] [*--json*]++
*hutch allow*|*revoke* _NAME_ [*--save*] [*--json*] _HOST_[:_PORT_]... [*--host-port* _PORT_]...

*hutch policy check* _FILE_ [*--json*]++
*hutch policy show* [_OPTIONS_] [*--json*]++
*hutch policy trust* [*--json*]

*hutch doctor* [*--json*]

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

Standard output belongs to the command, or to the JSON that was asked for.
*hutch* speaks on standard error.

# COMMANDS

*run*
	Run one command in a throwaway sandbox.

*why* [_NAME_]
	Tell what the network blocked, and the flag that would allow each. With *.*
	as _NAME_, or none, this and the next mean the workspace's newest
	sandbox.

*logs* [_NAME_]
	Print the audit trail. With *-f*, follow it until the sandbox ends.

*allow*, *revoke* _NAME_ _HOST_[:_PORT_]...
	Change a running sandbox at once; *.* is the workspace's only one. *--save*
	also keeps the change for the repository, and with *.* needs none running.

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

# OPTIONS

Options end at *--* or at the first word of the command. A value follows its
option as the next word or after *=*, and a switch can be turned off with
*=false*. Abbreviations are refused.

; The table of options goes here.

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

A hutch.yaml counts once *hutch policy trust* has recorded its SHA-256 for the
repository. Until then, and after every change, *hutch run* shows the file and
asks on a terminal, and refuses elsewhere.

# EXIT STATUS

*hutch run* exits with the command's own status, or with:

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

# ENVIRONMENT

*HUTCH_UID_MAP*
	When it is 0, false, no, off or empty, *hutch* uses the degraded launch
	without trying the full one and without a warning. The command is then
	confined by Landlock and seccomp, and has no sockets.

*HTTPS_PROXY*, *HTTP_PROXY*, *ALL_PROXY*, *NO_PROXY*
	The HTTP proxy through which allowed hosts are reached.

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
	fresh.

_$XDG\_STATE\_HOME/hutch/_
	Each repository's private home, trust record and saved rules; audit trails;
	agents' logins; and the record of each run, from which the next command
	clears up after a crash.

# EXAMPLES

Build and test with a file of secrets masked:

	hutch run --hide .env make test

Run a coding agent that can push, and never sees a token:

	hutch run --profile github claude

Reach one API with a secret, and serve a page to the host:

	hutch run --secret API_TOKEN@api.example.com --publish 3000 npm start

Look around and change nothing:

	hutch run --profile read-only bash

Give a script some data, a variable and limits:

	hutch run --read ~/datasets -e SEED=1 --memory 4G --timeout 10m ./train.py

See what a run would be given:

	hutch run --dry-run --policy ci.yaml make

# SEE ALSO

*landlock*(7), *user_namespaces*(7), *seccomp*(2), *subuid*(5)
