# cargo: the public index and its downloads, but not its API, and the registries in $CARGO_HOME.
allow:
  - index.crates.io:443
  - static.crates.io:443
learn: [cargo]
