# Installing packages, with every package manager that has a profile.
profile: [npm, pip, cargo, go, apt]
