"""What a reader of threats says of each token. The scout and the second look answer alike.

`marks` has two BIO taggings, of threats' names and of targets (whom a threat hits, or where it
comes from), and then the traits, which hold for the span that starts at the token.

`links` has two vectors for each kind of link. The product of one token's first and another's second
is the log-odds of that link between them, within one window.
"""

OUTSIDE, BEGIN, INSIDE = range(3)
NAME_TAGS, TARGET_TAGS = slice(0, 3), slice(3, 6)
TRAITS = (
    *("threat_actor", "malware", "tool", "campaign", "is_used", "acts"),
    *("location", "sector", "organization", "is_hit", "is_origin", "is_exploited"),
)
FIRST_TRAIT = TARGET_TAGS.stop
MARK_COLUMNS = FIRST_TRAIT + len(TRAITS)
TARGET_TYPES = ("location", "sector", "organization")

LINKS = ("uses", "delivers", "attributed-to", "variant-of", "alias-of", "bears-on")
"""The last stands for targets, exploits and originates-from, which the traits tell apart."""
LINK_WIDTH = 8
LINK_COLUMNS = 2 * len(LINKS) * LINK_WIDTH


def link_of(relation_type: str) -> int:
    return LINKS.index(relation_type) if relation_type in LINKS else len(LINKS) - 1
