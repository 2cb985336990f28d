"""Stored files name their format, so that an older torchkiln never misreads a newer one's."""

from ..errors import InputError, Problem


def refuse_other_format(data: object, name: str, known: int) -> None:
    """Raise `InputError` if a document names another format than `known`.

    One that names no format is left to its own reader to judge.
    """
    if isinstance(data, dict) and data.get("format", known) != known:
        message = f"has format {data['format']!r}, and this torchkiln reads format {known}"
        raise InputError(Problem(message, name, fix="Upgrade torchkiln to open it."))
