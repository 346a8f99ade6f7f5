"""File names, links and lines of text."""


def is_hidden(name):
    """Return whether the name starts with a dot."""
    return name.startswith(".")


def is_python(name):
    """Return whether the name ends with .py."""
    return name.endswith(".py")


def is_relative(path):
    """Return whether the path has no leading slash."""
    return not path.startswith("/")


def is_folder(path):
    """Return whether the path ends with a slash."""
    return path.endswith("/")


def is_image(name):
    """Return whether the name ends with png or jpg."""
    return name.endswith("png") or name.endswith("jpg")


def is_comment(line):
    """Return whether the stripped line starts with a hash."""
    return line.lstrip().startswith("#")


def is_tag(text):
    """Return whether the text is in angle brackets."""
    return text.startswith("<") and text.endswith(">")


def extension(name):
    """Return the part after the last dot."""
    return name.split(".")[-1]


def top_folder(path):
    """Return the part before the first slash."""
    return path.split("/")[0]


def join_path(folder, name):
    """Return folder and name joined by a slash."""
    return folder + "/" + name


def depth(path):
    """Return the number of slashes plus one."""
    return path.count("/") + 1


def drop_end_slash(path):
    """Return the path without trailing slashes."""
    return path.rstrip("/")


def drop_zeros(text):
    """Return the text without leading zeros."""
    return text.lstrip("0")


def drop_prefix(name, prefix):
    """Return the name without the prefix."""
    return name.removeprefix(prefix)


def last_dot(name):
    """Return the index of the last dot."""
    return name.rfind(".")


def pad_left(text, width):
    """Return the text aligned right in the width."""
    return text.rjust(width)


def indent(line, count):
    """Return the line after count spaces."""
    return " " * count + line


def same_name(a, b):
    """Return whether the names match, ignoring case."""
    return a.lower() == b.lower()


def has_digit(name):
    """Return whether any character is a digit."""
    return any(c.isdigit() for c in name)


def all_text(names):
    """Return whether all names end with .txt."""
    return all(name.endswith(".txt") for name in names)


def fits_line(line, width):
    """Return whether the line is at most width long."""
    return len(line) <= width


def lines_with_ends(text):
    """Return the lines, keeping their line ends."""
    return text.splitlines(keepends=True)


def widest_line(lines):
    """Return the length of the longest line."""
    return max(len(line) for line in lines)


def name_or_untitled(name):
    """Return the name, or untitled if it is empty."""
    return name or "untitled"


def constant_name(name):
    """Return the name in upper case with underscores."""
    return name.upper().replace("-", "_")


def page_start(page, size):
    """Return the offset of a page, counted from one."""
    return (page - 1) * size
