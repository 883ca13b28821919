gputap-report(1)

# NAME

gputap-report - one screen on a run

# SYNOPSIS

*gputap report* [_option_...] _path_...

# DESCRIPTION

Reports on the newest run among the paths: a verdict, the phases, the ledger of
time, bandwidth, energy, the costliest kernels, and findings. Each figure says
how it was got, or why it is missing.

# OPTIONS

*-f*, *--format* _format_
	_text_, _json_, _csv_, _markdown_, _html_ or _prometheus_. The JSON serves
	as a baseline for *gputap-diff*(1).

Also *--skip*, *--peak-bandwidth*, *--model*, *--weight-bytes*,
*--context*, *--kv-type*, *--accepted-tokens* and *--kernel-names*, as in *gputap*(1).

# EXAMPLES

```
gputap report --format html gputap-logs >report.html
```

# SEE ALSO

*gputap*(1), and _report.md_ and _metrics.md_ in _share/doc/gputap/docs_.
