"""The benchmarks' table printer."""


def print_table(header, rows, title=""):
    """Print Markdown, each row as soon as `rows` yields it. For an evaluation's Table, pass `**vars(table)`."""
    if title:
        print(f"\n### {title}\n")
    _print_row(header)
    _print_row(["---"] + ["--:"] * (len(header) - 1))
    for row in rows:
        _print_row(row)


def _print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
