"""Each framework's own validator, on a CPU and offline.

A judge is a module with `judge(path, devices)`, which raises what the framework raises and returns the keys that it
dropped. `NEEDS_MORE` are words of errors that ask for a GPU or a package, and so say nothing about the file.
"""
