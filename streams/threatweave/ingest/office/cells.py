"""Spreadsheet values as text."""

from datetime import datetime, timedelta


def number_text(number: float) -> str:
    """With the 15 digits that Excel shows, and no exponent in an account's number."""
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e20 else f"{number:.15g}"


def date_text(days: float, *, from_1904: bool) -> str:
    """In ISO 8601, however the sheet shows it."""
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
    try:
        moment = epoch + timedelta(seconds=round(days * 86400))
    except (OverflowError, ValueError):
        return number_text(days)
    return moment.time().isoformat() if 0 <= days < 1 else str(moment).removesuffix(" 00:00:00")
