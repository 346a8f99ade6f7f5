from words import (
    abbreviate,
    count_letter,
    drop_last_letter,
    first_word,
    full_name,
    greet,
    has_prefix,
    has_suffix,
    initial,
    is_anagram,
    is_blank,
    is_long_word,
    is_palindrome,
    is_question,
    is_shouting,
    is_vowel,
    last_word,
    longest_word,
    plural,
    replace_word,
    rhymes,
    shortest_word,
    shout,
    slug,
    trim_left,
    trim_right,
    underline,
    whisper,
)


def test_shout():
    assert shout("Hi") == "HI"
    assert shout("ok") == "OK"


def test_whisper():
    assert whisper("Hi") == "hi"
    assert whisper("OK") == "ok"


def test_initial():
    assert initial("ann") == "A"
    assert initial("Bo") == "B"


def test_first_word():
    assert first_word("a b c") == "a"
    assert first_word("hi") == "hi"


def test_last_word():
    assert last_word("a b c") == "c"
    assert last_word("hi") == "hi"


def test_greet():
    assert greet("Ann") == "Hello Ann"
    assert greet("Bo") == "Hello Bo"


def test_plural():
    assert plural("cat") == "cats"
    assert plural("dog") == "dogs"


def test_full_name():
    assert full_name("Ann", "Lee") == "Ann Lee"
    assert full_name("A", "B") == "A B"


def test_is_question():
    assert is_question("why?") is True
    assert is_question("?no") is False


def test_has_prefix():
    assert has_prefix("undo", "un") is True
    assert has_prefix("undo", "do") is False


def test_has_suffix():
    assert has_suffix("undo", "do") is True
    assert has_suffix("undo", "un") is False


def test_is_blank():
    assert is_blank("  ") is True
    assert is_blank(" a") is False


def test_is_vowel():
    assert is_vowel("e") is True
    assert is_vowel("b") is False


def test_is_palindrome():
    assert is_palindrome("noon") is True
    assert is_palindrome("ab") is False
    assert is_palindrome("ba") is False


def test_is_anagram():
    assert is_anagram("tea", "eat") is True
    assert is_anagram("ab", "ac") is False
    assert is_anagram("ac", "ab") is False


def test_is_long_word():
    assert is_long_word("banana") is True
    assert is_long_word("apple") is False
    assert is_long_word("fig") is False


def test_longest_word():
    assert longest_word(["a", "abc", "by"]) == "abc"
    assert longest_word(["to", "z"]) == "to"


def test_shortest_word():
    assert shortest_word(["abc", "z", "by"]) == "z"
    assert shortest_word(["to", "a"]) == "a"


def test_trim_left():
    assert trim_left(" a ") == "a "
    assert trim_left("b") == "b"


def test_trim_right():
    assert trim_right(" a ") == " a"
    assert trim_right("b") == "b"


def test_drop_last_letter():
    assert drop_last_letter("cats") == "cat"
    assert drop_last_letter("a") == ""


def test_abbreviate():
    assert abbreviate("monday") == "MON"
    assert abbreviate("hi") == "HI"


def test_replace_word():
    assert replace_word("a b", "a", "c") == "c b"
    assert replace_word("a", "b", "c") == "a"


def test_count_letter():
    assert count_letter("noon", "o") == 2
    assert count_letter("cat", "z") == 0


def test_is_shouting():
    assert is_shouting("HI") is True
    assert is_shouting("hi") is False


def test_slug():
    assert slug("My Day") == "my-day"
    assert slug("A") == "a"


def test_underline():
    assert underline("abc") == "---"
    assert underline("") == ""


def test_rhymes():
    assert rhymes("cat", "hat") is True
    assert rhymes("cat", "cut") is False
    assert rhymes("cut", "cat") is False
