# shellcheck shell=bash
# Sourced. The packages that each job needs, and how the missing ones get installed.

# The sign shows that a need is met, whichever package met it: Node's own nodejs package brings
# npm along and conflicts with Debian's. Of A|B, the first that apt offers is installed.
package_table() {
	cat <<'END'
# group  sign                    Debian, Ubuntu            Fedora               Arch
build    tool:gcc                gcc                       gcc                  gcc
build    library:libc.a          libc6-dev                 glibc-static         glibc
build    tool:meson              meson                     meson                meson
build    tool:ninja              ninja-build               ninja-build          ninja
build    tool:pkg-config         pkg-config                pkgconf-pkg-config   pkgconf
build    pc:yaml-0.1             libyaml-dev               libyaml-devel        libyaml
build    pc:jansson              libjansson-dev            jansson-devel        jansson
build    pc:libseccomp           libseccomp-dev            libseccomp-devel     libseccomp
build    pc:libevent_core        libevent-dev              libevent-devel       libevent
build    pc:libssl               libssl-dev                openssl-devel        openssl
build    pc:libllhttp            libllhttp-dev|node-llhttp llhttp-devel         llhttp
build    pc:libarchive           libarchive-dev            libarchive-devel     libarchive
build    pc:libcurl              libcurl4-openssl-dev      libcurl-devel        curl
build    pc:libssh               libssh-dev                libssh-devel         libssh
demo     tool:git                git                       git                  git
check    pc:cmocka               libcmocka-dev             libcmocka-devel      cmocka
build    tool:scdoc              scdoc                     scdoc                scdoc
testbed  tool:git                git                       git                  git
testbed  tool:ip                 iproute2                  iproute              iproute2
testbed  tool:setpriv            util-linux                util-linux           util-linux
testbed  tool:mount              mount                     util-linux           util-linux
testbed  tool:make               make                      make                 make
testbed  tool:python3            python3                   python3              python
test     python:pytest           python3-pytest            python3-pytest       python-pytest
test     python:xdist            python3-pytest-xdist      python3-pytest-xdist python-pytest-xdist
test     python:cryptography     python3-cryptography      python3-cryptography python-cryptography
test     python:ensurepip        python3-venv              python3              python
test     python:pip              python3-pip               python3-pip          python-pip
test     python:asyncssh         python3-asyncssh          python3-asyncssh     python-asyncssh
test     tool:newuidmap          uidmap                    shadow-utils         shadow
test     tool:bwrap              bubblewrap                bubblewrap           bubblewrap
test     tool:ps                 procps                    procps-ng            procps-ng
test     tool:node               nodejs                    nodejs               nodejs
test     tool:npm                npm                       nodejs-npm           npm
test     tool:cargo              cargo                     cargo                rust
test     tool:go                 golang-go                 golang               go
test     tool:tmux               tmux                      tmux                 tmux
test     tool:expect             expect                    expect               expect
test     tool:gdb                gdb                       gdb                  gdb
test     tool:strace             strace                    strace               strace
test     tool:mkfs.xfs           xfsprogs                  xfsprogs             xfsprogs
test     tool:less               less                      less                 less
test     tool:ssh                openssh-client            openssh-clients      openssh
test     tool:rsync              rsync                     rsync                rsync
test     tool:curl               curl                      curl                 curl
test     tool:jq                 jq                        jq                   jq
test     tool:socat              socat                     socat                socat
test     tool:wget               wget                      wget                 wget
test     tool:gh                 gh                        gh                   github-cli
test     file:/etc/ssl/certs/*   ca-certificates           ca-certificates      ca-certificates
test     tool:openssl            openssl                   openssl              openssl
test     tool:javac              default-jdk-headless      java-devel           jdk-openjdk
test     tool:sshd               openssh-server            openssh-server       openssh
test     tool:initdb             postgresql                postgresql-server    postgresql
test     tool:tinyproxy          tinyproxy-bin             tinyproxy            tinyproxy
test     tool:nft                nftables                  nftables             nftables
test     static:busybox          busybox-static            busybox              busybox
test     tool:zstd               zstd                      zstd                 zstd
test     tool:skopeo             skopeo                    skopeo               skopeo
test     file:/etc/docker*/registry docker-registry        docker-distribution  docker-distribution
test     tool:htpasswd           apache2-utils             httpd-tools          apache
test     python:jsonschema       python3-jsonschema        python3-jsonschema   python-jsonschema
test     python:yaml             python3-yaml              python3-pyyaml       python-yaml
test     file:/usr/share/bash-completion/bash_completion bash-completion bash-completion bash-completion
test     tool:zsh                zsh                       zsh                  zsh
test     tool:fish               fish                      fish                 fish
browser  tool:chromium           chromium                  chromium             chromium
sanitize library:libasan.so      gcc                       libasan              gcc
sanitize library:libubsan.so     gcc                       libubsan             gcc
fuzz     tool:clang              clang                     clang                clang
fuzz     runtime:fuzzer          libclang-rt-dev           compiler-rt          compiler-rt
vm       tool:qemu-system-x86_64 qemu-system-x86           qemu-system-x86      qemu-system-x86
vm       static:busybox          busybox-static            busybox              busybox
vm       tool:mke2fs             e2fsprogs                 e2fsprogs            e2fsprogs
vm       tool:xz                 xz-utils                  xz                   xz
vm       tool:cpio               cpio                      cpio                 cpio
vm       tool:mke2fs             e2fsprogs                 e2fsprogs            e2fsprogs
vm       helper:virtiofsd        virtiofsd|qemu-system-common virtiofsd         virtiofsd
lint     tool:clang-format       clang-format              clang-tools-extra    clang
lint     tool:clang-tidy         clang-tidy                clang-tools-extra    clang
lint     tool:shellcheck         shellcheck                ShellCheck           shellcheck
lint     python:flake8           flake8                    python3-flake8       python-flake8
lint     python:mypy             mypy                      python3-mypy         mypy
bench    tool:bwrap              bubblewrap                bubblewrap           bubblewrap
bench    tool:hyperfine          hyperfine                 hyperfine            hyperfine
bench    tool:curl               curl                      curl                 curl
bench    tool:openssl            openssl                   openssl              openssl
bench    tool:ssh                openssh-client            openssh-clients      openssh
bench    tool:sshd               openssh-server            openssh-server       openssh
bench    tool:socat              socat                     socat                socat
bench    tool:slirp4netns        slirp4netns               slirp4netns          slirp4netns
bench    static:busybox          busybox-static            busybox              busybox
bench    tool:skopeo             skopeo                    skopeo               skopeo
bench    file:/etc/docker*/registry docker-registry        docker-distribution  docker-distribution
bench    file:/usr/bin/time      time                      time                 time
peers    tool:firejail           firejail                  firejail             firejail
peers    tool:rg                 ripgrep                   ripgrep              ripgrep
peers    tool:node               nodejs                    nodejs               nodejs
peers    tool:npm                npm                       nodejs-npm           npm
package  tool:dh                 debhelper                 debhelper            debhelper
package  tool:dpkg-buildpackage  dpkg-dev                  dpkg-dev             dpkg
package  tool:g++                build-essential           gcc-c++              gcc
lintian  tool:lintian            lintian                   lintian              lintian
fresh    tool:debootstrap        debootstrap               debootstrap          debootstrap
fresh    tool:git                git                       git                  git
podman   tool:podman             podman                    podman               podman
podman   tool:crun               crun                      crun                 crun
podman   tool:newuidmap          uidmap                    shadow-utils         shadow
podman   tool:catatonit          catatonit                 catatonit            catatonit
docker   tool:containerd         containerd                containerd           containerd
docker   tool:dockerd            docker.io                 moby-engine          docker
docker   tool:runc               runc                      runc                 runc
docker   tool:docker             docker-cli|docker.io      docker-cli           docker
docker   tool:rootlesskit        rootlesskit               rootlesskit          rootlesskit
docker   tool:newuidmap          uidmap                    shadow-utils         shadow
cluster  tool:etcd               etcd-server               etcd                 etcd
cluster  tool:containerd         containerd                containerd           containerd
cluster  tool:runc               runc                      runc                 runc
cluster  file:/usr/lib*/cni/bridge containernetworking-plugins containernetworking-plugins cni-plugins
cluster  python:pytest           python3-pytest            python3-pytest       python-pytest
cluster  tool:openssl            openssl                   openssl              openssl
cluster  static:busybox          busybox-static            busybox              busybox
END
}

# Debian starts a server when it installs it, and at every boot. The tests start their own.
declare -A service_of=([containerd]=containerd [docker.io]=docker [etcd-server]=etcd
	[docker-registry]=docker-registry [openssh-server]=ssh [postgresql]=postgresql)

# Only system directories count: the testbed and the sandbox see no toolchain in a home.
sign_shows() {
	local PATH=/usr/sbin:/usr/bin:/sbin:/bin name=${1#*:}
	case $1 in
	tool:*) command -v "$name" ;;
	helper:*) PATH=/usr/libexec:/usr/lib/qemu:/usr/lib command -v "$name" ;;
	static:*) command -v "$name" && ! ldd "$(command -v "$name")" ;;
	library:*) [[ $(gcc -print-file-name="$name") == /* ]] ;;
	runtime:*) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.$name*.a" ;;
	file:*) compgen -G "$name" ;;
	pc:*) pkg-config --exists "$name" ;;
	python:*) python3 -Ic "import importlib.util as u, sys; sys.exit(not u.find_spec('$name'))" ;;
	*) false ;;
	esac </dev/null >/dev/null 2>&1
}

has_apt() {
	command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

dpkg_has() {
	local package
	for package in ${1//|/ }; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed ]] || return 0
	done
	return 1
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=600 "$@"
}

# An update that fails for one third-party source has still fetched the others.
apt_update() {
	say "updating apt's package lists"
	quietly apt_get update || say "going on with the lists that there are"
}

apt_offers() {
	[[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

apt_choose() {
	local package
	for package in ${1//|/ }; do
		if [[ $package == "${1##*|}" ]] || apt_offers "$package"; then
			echo "$package"
			return
		fi
	done
}

disable_service() {
	local unit
	if ! command -v systemctl >/dev/null; then
		quietly as_root update-rc.d "$1" disable
		return
	fi
	for unit in "/lib/systemd/system/$1".{socket,service}; do
		[[ ! -e $unit ]] || quietly as_root systemctl disable "${unit##*/}" || return
	done
}

# A policy-rc.d that exits with 101 is how Debian is told to start nothing. One that is there
# already is the administrator's, and decides.
apt_install_servers() (
	local policy=/usr/sbin/policy-rc.d package
	if [[ ! -e $policy && ! -L $policy ]]; then
		trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
		as_root chmod 755 "$policy"
	fi
	quietly apt_get install --no-install-recommends "$@" || return
	for package; do
		disable_service "${service_of[$package]}" ||
			say "could not keep the service ${service_of[$package]} from starting at boot"
	done
)

apt_install() {
	local package chosen=() servers=() others=()
	can_be_root || die "these packages are missing, and installing them takes root or sudo:" \
		"apt-get install $(for package; do apt_choose "$package"; done | xargs)"
	[[ $* != *"|"* || $(apt-get indextargets) ]] || apt_update
	for package; do
		package=$(apt_choose "$package")
		chosen+=("$package")
		if [[ -v service_of[$package] ]]; then
			servers+=("$package")
		else
			others+=("$package")
		fi
	done
	say "installing ${chosen[*]}"
	# Absent or stale lists show as a failed download, before anything has changed.
	apt_get install --no-install-recommends --download-only "${chosen[@]}" </dev/null &>/dev/null ||
		apt_update
	quietly apt_get install --no-install-recommends "${others[@]}" ||
		die "apt could not install ${others[*]}"
	((${#servers[@]} == 0)) || apt_install_servers "${servers[@]}" ||
		die "apt could not install ${servers[*]}"
}

# need GROUP...: installs what is missing from those groups or, without apt, names it and exits.
need() {
	local group sign on_debian on_fedora on_arch
	local -A debian=() fedora=() arch=()

	while read -r group sign on_debian on_fedora on_arch; do
		if [[ " $* " != *" $group "* ]] || sign_shows "$sign" || dpkg_has "$on_debian"; then
			continue
		fi
		debian[$on_debian]=1 fedora[$on_fedora]=1 arch[$on_arch]=1
	done < <(package_table)

	if ((${#debian[@]} == 0)); then
		return
	elif has_apt; then
		apt_install "${!debian[@]}"
	else
		die "some packages are missing, and there is no apt to install them with." \
			"Fedora: dnf install ${!fedora[*]}" "Arch:   pacman -S --needed ${!arch[*]}"
	fi
}

# Ubuntu has Chromium only as a snap. Where there is none, the test that needs it is skipped.
need_browser() {
	if sign_shows tool:chromium || ! has_apt; then
		return
	fi
	[[ $(apt-get indextargets) ]] || apt_update
	if apt_offers chromium; then
		need browser
	fi
}
