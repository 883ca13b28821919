gputap-doctor(1)

# NAME

gputap-doctor - check that an engine can be recorded here

# SYNOPSIS

*gputap doctor* [_option_...] [_engine_]

# DESCRIPTION

Checks the shim, the folder for logs, the permissions of the GPU's device files,
other preloaded tools, the driver, the runtime, CUPTI and the sensors, and gives
a remedy for all that is not well. Given an _engine_, it checks that the loader
would put the shim into it; the engine is not run.

As a trial, it records a copy of 1 MiB to the first GPU and back. It changes no
setting and leaves no file.

# OPTIONS

*-f*, *--format* _format_
	_text_, _json_, _csv_ or _markdown_.

# EXIT STATUS

1 if there is a problem that would keep an engine from being recorded, 2 for bad usage, else 0.

# SEE ALSO

*gputap*(1), and _troubleshooting.md_ in _share/doc/gputap/docs_.
