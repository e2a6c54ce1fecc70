"""The word lists that tell domains, files and code apart, as sets."""

from threatweave.lexicons import lexicon

_LISTS = lexicon("dotted_names")

FILE_EXTENSIONS = frozenset(_LISTS["file_extensions"])
MOSTLY_DOMAINS = frozenset(_LISTS["mostly_domains"])
FILE_STEMS = frozenset(_LISTS["file_stems"])
COMMON_SUFFIXES = frozenset(_LISTS["common_suffixes"])
WORD_SUFFIXES = frozenset(_LISTS["word_suffixes"])
UNLISTED_SUFFIXES = frozenset(_LISTS["unlisted_suffixes"])
CODE_MEMBERS = frozenset(_LISTS["code_members"])
CODE_OBJECTS = frozenset(_LISTS["code_objects"])
PACKAGE_ROOTS = frozenset(_LISTS["package_roots"])
PRODUCTS = frozenset(_LISTS["products"])
SHORT_HOSTS = frozenset(_LISTS["short_hosts"])
