# go: the public module proxy and checksum database, and the hosts in your own `go env`.
allow:
  - proxy.golang.org:443
  - sum.golang.org:443
learn: [go]
