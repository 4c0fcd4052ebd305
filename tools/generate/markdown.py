"""What the generated pages share."""

NOTICE = "<!-- Written by `python -m tools.generate`; change the code, not this page. -->"


def table(header, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(c.split()).replace("|", "\\|") for c in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def listed(values):
    return ", ".join(f"`{value}`" for value in values)


def page(*blocks):
    return "\n\n".join(block.strip() for block in (NOTICE, *blocks)) + "\n"
