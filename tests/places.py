"""Compares rows by what they hold."""


def without_places(rows):
    return [row._replace(position=None, place=None) for row in rows]
