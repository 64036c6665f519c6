"""The exception that fontid raises for invalid input."""


class FontidError(Exception):
    """An error that the user can fix. The message is one sentence that names the cause."""


def format_error(error: Exception) -> str:
    """Return a one-sentence message for `error`, a `FontidError` or an `OSError`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
