gputap-ab(1)

# NAME

gputap-ab - run two commands in turns, and compare them

# SYNOPSIS

*gputap ab* [_option_...] '_base command_' '_head command_'

*gputap ab* [_option_...] \-- _base_... \-- _head_...

# DESCRIPTION

Records the two commands in the order ABBA, so that a machine which drifts
favours neither, then compares them as *gputap-diff*(1) does. The first form goes
through the shell. It stops at the first command that fails or leaves no log.

# OPTIONS

*-n*, *--runs* _n_
	Runs of each command; 5 by default.

*--warmup* _n_
	Runs of each before those, which fill caches and do not count.

*-o*, *--out* _directory_
	Where a new folder is made for the logs and the output of each run;
	_gputap-logs_ by default.

*--detail* _level_
	As for *gputap-run*(1).

Also *--fail-if*, *--budget*, *--budgets-only*, *--min-effect*, *--resolution*,
*--noise-floor*, *--ignore* and *--allow*, as in *gputap-diff*(1).

Also *--format*, *--skip*, *--peak-bandwidth*, *--model*, *--weight-bytes*,
*--context*, *--kv-type*, *--accepted-tokens* and *--kernel-names*, as in *gputap*(1).

# EXIT STATUS

0 if it is the same or better; 1 if it is worse or a budget is exceeded; 2 for
bad usage, unreadable input or a command that failed; 3 if it is inconclusive or
not comparable, or a budget cannot be decided.

# EXAMPLES

```
gputap ab 'old/llama-bench -m model.gguf' 'new/llama-bench -m model.gguf'
```

# SEE ALSO

*gputap*(1), and _diff.md_ in _share/doc/gputap/docs_.
