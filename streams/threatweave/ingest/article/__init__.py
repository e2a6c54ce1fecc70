"""Tells an article from the menus, teasers, adverts, comments and footers around it.

Each format turns its text into `lines.Line`s, and `selection.find_asides` judges those.
"""
