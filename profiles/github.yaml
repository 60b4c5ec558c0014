# git and gh on GitHub, with all the rights of your token, which itself stays outside.
allow:
  - github.com:443
  - api.github.com:443
  - codeload.github.com:443
  - lfs.github.com:443
  - uploads.github.com:443
  - github-cloud.githubusercontent.com:443
  - objects.githubusercontent.com:443
  - raw.githubusercontent.com:443
  - release-assets.githubusercontent.com:443
learn: [github]
