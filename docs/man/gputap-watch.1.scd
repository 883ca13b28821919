gputap-watch(1)

# NAME

gputap-watch - follow logs as they grow

# SYNOPSIS

*gputap watch* [_option_...] _directory_

# DESCRIPTION

Follows the logs in a directory, and processes that come and go, until it is
interrupted.

# OPTIONS

*--listen* [_address_:]_port_
	Serve _/metrics_ for Prometheus; on loopback unless an address is given.

*--interval* _seconds_
	The time between updates, from 0.1 to 3600; 1 by default.

*--once*
	Show the view once, and exit.

Also *--format*, *--skip*, *--peak-bandwidth*, *--model*, *--weight-bytes*,
*--context*, *--kv-type*, *--accepted-tokens* and *--kernel-names*, as in *gputap*(1).

# EXIT STATUS

0 after SIGINT or SIGTERM; 2 for bad usage, or with *--once* if no log holds GPU
work.

# SEE ALSO

*gputap*(1), and _watch.md_ in _share/doc/gputap/docs_.
