from files import (
    all_text,
    constant_name,
    depth,
    drop_end_slash,
    drop_prefix,
    drop_zeros,
    extension,
    fits_line,
    has_digit,
    indent,
    is_comment,
    is_folder,
    is_hidden,
    is_image,
    is_python,
    is_relative,
    is_tag,
    join_path,
    last_dot,
    lines_with_ends,
    name_or_untitled,
    pad_left,
    page_start,
    same_name,
    top_folder,
    widest_line,
)


def test_is_hidden():
    assert is_hidden(".git") is True
    assert is_hidden("a.") is False


def test_is_python():
    assert is_python("a.py") is True
    assert is_python("a.txt") is False


def test_is_relative():
    assert is_relative("/a") is False
    assert is_relative("a/") is True


def test_is_folder():
    assert is_folder("a/") is True
    assert is_folder("/a") is False


def test_is_image():
    assert is_image("a.png") is True
    assert is_image("a.jpg") is True
    assert is_image("a.txt") is False


def test_is_comment():
    assert is_comment(" # a") is True
    assert is_comment("a #") is False


def test_is_tag():
    assert is_tag("<a") is False
    assert is_tag("<a>") is True
    assert is_tag("a>") is False


def test_extension():
    assert extension("a.b.py") == "py"
    assert extension("a.md") == "md"


def test_top_folder():
    assert top_folder("a/b/c") == "a"
    assert top_folder("x") == "x"


def test_join_path():
    assert join_path("a", "b") == "a/b"
    assert join_path("", "c") == "/c"


def test_depth():
    assert depth("a/b/c") == 3
    assert depth("a") == 1


def test_drop_end_slash():
    assert drop_end_slash("/a/") == "/a"
    assert drop_end_slash("b") == "b"


def test_drop_zeros():
    assert drop_zeros("0070") == "70"
    assert drop_zeros("5") == "5"


def test_drop_prefix():
    assert drop_prefix("aba", "a") == "ba"
    assert drop_prefix("b", "a") == "b"


def test_last_dot():
    assert last_dot("a.b.c") == 3
    assert last_dot("a") == -1


def test_pad_left():
    assert pad_left("a", 3) == "  a"
    assert pad_left("ab", 1) == "ab"


def test_indent():
    assert indent("a", 2) == "  a"
    assert indent("b", 0) == "b"


def test_same_name():
    assert same_name("A", "a") is True
    assert same_name("a", "b") is False
    assert same_name("b", "a") is False


def test_has_digit():
    assert has_digit("a1") is True
    assert has_digit("ab") is False


def test_all_text():
    assert all_text(["a.txt", "b.py"]) is False
    assert all_text(["a.txt"]) is True


def test_fits_line():
    assert fits_line("ab", 2) is True
    assert fits_line("abc", 2) is False
    assert fits_line("a", 2) is True


def test_lines_with_ends():
    assert lines_with_ends("a\nb") == ["a\n", "b"]
    assert lines_with_ends("") == []


def test_widest_line():
    assert widest_line(["a", "abc"]) == 3
    assert widest_line(["ab"]) == 2


def test_name_or_untitled():
    assert name_or_untitled("a") == "a"
    assert name_or_untitled("") == "untitled"


def test_constant_name():
    assert constant_name("a-b") == "A_B"
    assert constant_name("c") == "C"


def test_page_start():
    assert page_start(3, 10) == 20
    assert page_start(1, 5) == 0
