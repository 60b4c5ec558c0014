# Look but change nothing: the workspace is read-only, and the home is discarded.
read: [.]
home: fresh
