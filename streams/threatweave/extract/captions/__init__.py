"""Values that only a caption gives away: a word such as mutex or JA3 that says what they are.

`words` finds the captions, `places` the text that each speaks of, and a reader for each kind of
caption takes the values from that text.
"""
