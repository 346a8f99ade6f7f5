"""Words and sentences."""


def shout(text):
    """Return the text in upper case."""
    return text.upper()


def whisper(text):
    """Return the text in lower case."""
    return text.lower()


def initial(name):
    """Return the first letter in upper case."""
    return name[0].upper()


def first_word(text):
    """Return the first word."""
    return text.split()[0]


def last_word(text):
    """Return the last word."""
    return text.split()[-1]


def greet(name):
    """Return Hello followed by the name."""
    return "Hello " + name


def plural(word):
    """Return the word with an s added."""
    return word + "s"


def full_name(first, last):
    """Return first and last name with a space."""
    return first + " " + last


def is_question(text):
    """Return whether the text ends with a question mark."""
    return text.endswith("?")


def has_prefix(word, prefix):
    """Return whether the word starts with the prefix."""
    return word.startswith(prefix)


def has_suffix(word, suffix):
    """Return whether the word ends with the suffix."""
    return word.endswith(suffix)


def is_blank(text):
    """Return whether the text holds only spaces."""
    return not text.strip()


def is_vowel(letter):
    """Return whether the letter is a vowel."""
    return letter in "aeiou"


def is_palindrome(word):
    """Return whether the word equals its reverse."""
    return word == word[::-1]


def is_anagram(a, b):
    """Return whether both words have the same letters."""
    return sorted(a) == sorted(b)


def is_long_word(word):
    """Return whether the word has over five letters."""
    return len(word) > 5


def longest_word(words):
    """Return the longest word."""
    return max(words, key=len)


def shortest_word(words):
    """Return the shortest word."""
    return min(words, key=len)


def trim_left(text):
    """Return the text without leading spaces."""
    return text.lstrip()


def trim_right(text):
    """Return the text without trailing spaces."""
    return text.rstrip()


def drop_last_letter(word):
    """Return the word without its last letter."""
    return word[:-1]


def abbreviate(word):
    """Return the first three letters in upper case."""
    return word[:3].upper()


def replace_word(text, old, new):
    """Return the text with old replaced by new."""
    return text.replace(old, new)


def count_letter(word, letter):
    """Return how often the letter is in the word."""
    return word.count(letter)


def is_shouting(text):
    """Return whether the text is all upper case."""
    return text.isupper()


def slug(title):
    """Return the title in lower case with dashes."""
    return title.lower().replace(" ", "-")


def underline(title):
    """Return one dash for each letter."""
    return "-" * len(title)


def rhymes(a, b):
    """Return whether the last two letters match."""
    return a[-2:] == b[-2:]
