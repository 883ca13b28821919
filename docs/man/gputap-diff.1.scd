gputap-diff(1)

# NAME

gputap-diff - tell whether a change made it worse, and why

# SYNOPSIS

*gputap diff* [_option_...] _base_ _head_

*gputap diff* [_option_...] *--base* _path_... *--head* _path_...

*gputap diff* *--budget* _file_ _head_

# DESCRIPTION

Compares steps that are alike in phase, batch size and context length, with each
run as one sample, and names the cause of a change. A path may also be a report
that was saved as JSON. Every run in a directory counts.

# OPTIONS

*--base* _path_...
	The runs before the change.

*--head* _path_...
	The runs after it.

*--fail-if* _rule_
	A limit on a metric, as in 'ttft.p50>200ms'; with a sign, on its change, as
	in 'ttft.p50>+5%'. A figure that was not measured never passes. May be
	repeated.

*--budget* _file_
	Such rules, one a line. # starts a comment.

*--budgets-only*
	Let the rules alone set the exit status, and not the verdict.

*--min-effect* _share_
	The least change that is better or worse; 1% by default.

*--resolution* _share_
	The slowdown that "same" has to rule out with 95% confidence; 5% by default.

*--noise-floor* _share_
	The deviation from run to run that is assumed with fewer than three runs on
	a side. By default it is 0.7% where counts or kernels show that the code
	differs, and otherwise 2%.

*--ignore* _pattern_
	Metrics that are shown and decide nothing, as in 'prefill.\*'.

*--allow* _what_
	Compare despite a difference in _gpu_, _model_, _workload_, _clocks_ or
	_recording_, or despite _loss_ of records. Takes a list with commas.

Also *--format*, *--skip*, *--peak-bandwidth*, *--model*, *--weight-bytes*,
*--context*, *--kv-type*, *--accepted-tokens* and *--kernel-names*, as in *gputap*(1).

# EXIT STATUS

0 if it is the same or better; 1 if it is worse or a budget is exceeded; 2 for
bad usage or unreadable input; 3 if it is inconclusive or
not comparable, or a budget cannot be decided.

# EXAMPLES

```
gputap report --format json gputap-logs >baseline.json
gputap diff baseline.json new-logs --fail-if 'ttft.p50>200ms'
```

# SEE ALSO

*gputap*(1), and _diff.md_ in _share/doc/gputap/docs_.
