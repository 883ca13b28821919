"""Asks the compiler what a header says."""

import subprocess


def evaluate(directory, headers, expressions, *flags):
    """Maps each C expression to its value."""
    source = "".join(f"#include <{name}>\n" for name in ["stddef.h", "stdio.h", *headers])
    lines = "".join(f'printf("%lld\\n", (long long)({text}));\n' for text in expressions)
    program = directory / "values"
    command = ["cc", "-w", "-xc", "-", "-o", program, *flags]
    subprocess.run(command, input=f"{source}int main(void) {{{lines}}}", text=True, check=True)
    return dict(zip(expressions, map(int, subprocess.check_output(program).split()), strict=True))
