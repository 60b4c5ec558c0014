# pip and uv: the public index, and those in your own pip.conf and uv.toml.
allow:
  - pypi.org:443
  - files.pythonhosted.org:443
learn: [pip]
