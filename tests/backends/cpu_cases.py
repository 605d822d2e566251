"""Fields that the tests of several CPU paths share."""

from wdsl.model.routing import Counts

UNEVEN = {"n": 41, "experts": 13, "used": 3, "routing": Counts((1, 2, 3, 4, 0, 5, 6, 7, 8, 9, 14, 23, 41))}
"""One call has an empty expert, tiles of every width, and experts that read A directly and that pack it."""
