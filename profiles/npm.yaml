# npm, pnpm, yarn and corepack: the public registry, and those in your own npmrc.
allow:
  - registry.npmjs.org:443
  - registry.yarnpkg.com:443
  - repo.yarnpkg.com:443 # corepack fetches yarn here
  - nodejs.org:443 # node-gyp fetches headers here
learn: [npm]
