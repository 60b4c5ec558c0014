# `apt-get update`, `download` and `source`: Debian, Ubuntu and the sources in /etc/apt.
allow:
  - deb.debian.org
  - security.debian.org
  - archive.ubuntu.com
  - ports.ubuntu.com
  - security.ubuntu.com
learn: [apt]
