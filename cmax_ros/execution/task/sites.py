"""What touch has told of each station: how far it is from its model, and how sure that is."""

import math
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.geometry.shapes import Vector, vector
from cmax_ros.arrays import Array
from cmax_ros.execution.memory import Memory

NOTE = "station"  # the kind of the memory's notes
NEIGHBOURS = 0.15  # m within which poses of one name share an offset
SAME_LEVEL = 0.008  # m; unless they are modelled further apart in height
SLOPE = 0.02  # rad by which a stand may be tilted
LEAST_STRETCH = 0.0008  # m of creep before a station that is well known
FIRST_STRETCH = 0.003  # m more after one touch; it falls with the square of their number
FADE = 0.9  # share of an overshoot that is still allowed for after each touch
COARSE = 0.002  # m more doubt, without efforts
NOTICEABLE = 0.0025  # m; a smaller offset may be the arm's own error
MOVED = 0.003  # m from the mean, at least, at which a touch shows that the station has moved
JITTER = 0.0005  # m; offsets that scatter more may do so by the errors of the given poses
KEPT_TOUCHES = 8
KEPT_SITES = 200


@dataclass(frozen=True)
class Site:
    """A station, or neighbouring slots of one, for picking or else for placing."""

    station: str
    picking: bool
    position: Vector  # m, of the modelled pose at the newest visit
    up: Vector  # the unit vector along which offsets count
    offsets: tuple[float, ...] = ()  # m above the model, since it last moved; the newest last
    aside: Vector = (0.0, 0.0, 0.0)  # m by which the hand must shift to get around the part
    overshoot: float = 0.0  # m into the creep that the arm has lately needed, to slow down
    coarse: bool = False  # felt by the position error alone
    felt: bool = True  # False: nothing was touched, and the part was taken where it should be
    blind: bool = False  # met with a part whose height in the hand had not just been felt
    centred: bool = False  # the last search felt where the part lay, in both level directions
    moved: bool = False
    key: str = ""
    grid: bool = False  # its slots share one offset, however far apart
    gripped: float = 0.0  # m by which the part's pick pose was given higher than when last felt
    levels: tuple[float, ...] = ()  # m; each of `offsets`, plus what was `given` at that visit

    @property
    def given(self) -> float:
        """The height at which the given poses put the stand, in m, but for a constant."""
        return float(np.dot(self.position, self.up)) - self.gripped

    @property
    def stands_still(self) -> bool:
        """Whether parts come to rest at one level while their poses jitter, as a camera's do."""
        if self.picking or len(self.levels) < 3:
            return False
        return bool(np.std(self.offsets) > max(JITTER, 2 * np.std(self.levels)))

    @property
    def offset(self) -> float:
        """Its height above the model, in m."""
        return float(np.mean(self.offsets))

    def apart(self, position: Array) -> tuple[float, float]:
        """Return how far `position` is modelled above this one, and to its side, in m."""
        way = position - self.position
        return float(way @ self.up), float(np.linalg.norm(np.cross(way, self.up)))


@dataclass(frozen=True)
class Expectation:
    """A station's `offset`, and the `stretch` above that from which to creep; in m."""

    offset: float
    stretch: float
    aside: Vector
    rise: float  # of its modelled height, since it was last met
    still: bool = False  # the errors of the given poses are allowed for in `offset`
    stale: bool = False  # it has not been visited since a pause, and so may have been raised
    centred: bool = False  # as its `Site`


class Sites:
    """The offsets of a task's stations. One from the memory is trusted once it is met again."""

    def __init__(self, memory: Memory | None) -> None:
        self._memory = memory
        self._sites: dict[str, Site] = {}  # the least recently met first
        self._trusted: set[str] = set()
        self._stale: set[str] = set()
        for key, body in (memory.notes(NOTE) if memory else {}).items():
            self._sites[key] = msgspec.convert(body, Site)
        self._remembered = set(self._sites)  # and not met since

    def expect(self, visit: Site) -> Expectation | None:
        """Return where the station of `visit` will be met; None if it must be searched for."""
        site = self._find(visit)
        if site is None or site.key not in self._trusted:
            return None
        above, beside = site.apart(np.array(visit.position))
        stretch = LEAST_STRETCH + FIRST_STRETCH / len(site.offsets) ** 2 + COARSE * site.coarse
        stretch += SLOPE * beside + site.overshoot
        stale = site.key in self._stale
        if site.stands_still:
            stretch += 2 * float(np.std(site.levels))
            offset = float(np.mean(site.levels)) - visit.given
            return Expectation(offset, stretch, site.aside, above, still=True, stale=stale)
        # A pose that is given a little lower than the last may be a camera's error.
        stretch += 2 * float(np.std(site.offsets)) + max(-above, 0.0)
        return Expectation(
            site.offset, stretch, site.aside, above, stale=stale, centred=site.centred
        )

    def met(self, visit: Site, offset: float) -> bool:
        """Take in that `visit` met its station `offset` m high. Say whether that has moved."""
        before = self._find(visit)
        site = replace(visit, offsets=(offset,), key=before.key if before else self._key(visit))
        level = offset + visit.given
        site = replace(site, levels=(level,))
        moved = False
        if before is not None:
            above, beside = before.apart(np.array(visit.position))
            usual = MOVED + COARSE * visit.coarse + SLOPE * beside
            moved = abs(offset - before.offset) > usual + abs(above)
            if before.levels and not visit.picking:
                moved &= bool(abs(level - np.mean(before.levels)) > usual)
            if not moved:
                site = replace(site, levels=(*before.levels[1 - KEPT_TOUCHES :], level))
            offsets = (offset,) if moved else (*before.offsets[1 - KEPT_TOUCHES :], offset)
            blind = visit.blind and (moved or before.blind)
            site = replace(site, offsets=offsets, blind=blind, moved=moved or before.moved)
            site = replace(site, overshoot=max(visit.overshoot, FADE * before.overshoot))
            del self._sites[site.key]
        if moved and site.picking:  # which may have been taken for a move of the place
            self._trusted -= {each.key for each in self._sites.values() if each.blind}
        self._sites[site.key] = site
        self._trusted.add(site.key)
        self._remembered.discard(site.key)
        self._stale.discard(site.key)
        if len(self._sites) > KEPT_SITES:
            self.forget(next(iter(self._sites)))
        if self._memory and (before is None or len(before.offsets) < KEPT_TOUCHES or moved):
            self._memory.note(NOTE, site.key, msgspec.to_builtins(site))
        return moved

    def aside(self, visit: Site) -> Vector:
        """Return how far aside the last part lay at the station of `visit`, in m."""
        return (self._find(visit) or visit).aside

    def has_been(self, visit: Site, offset: float) -> bool:
        """Say whether the station of `visit` was last known to be about `offset` m high."""
        site = self._find(visit)
        return site is not None and abs(offset - site.offset) < MOVED

    def age(self) -> None:
        """Take in that somebody has had the time to change any station."""
        self._stale = set(self._sites)

    def confirm(self, visit: Site) -> None:
        """Take in that the station of `visit` served as expected, though it was not touched."""
        if site := self._find(visit):
            self._stale.discard(site.key)

    def doubt(self, visit: Site) -> None:
        """Have the station of `visit` searched for again."""
        if site := self._find(visit):
            self._trusted.discard(site.key)

    def forget(self, key: str | None = None) -> None:
        """Drop the site with this `key`, or all."""
        for each in list(self._sites) if key is None else [key]:
            self._sites.pop(each, None)
            self._trusted.discard(each)
        if self._memory:
            self._memory.drop(NOTE, key)

    def forget_finding(self, finding: Diagnosis) -> None:
        """Drop the sites that one entry of `diagnosis` describes."""
        for site in list(self._sites.values()):
            if any(each.text == finding.text for each in self._describe(site)):
                self.forget(site.key)

    def offsets(self) -> dict[str, float]:
        """Return the offset of each station that a touch has told, in m."""
        return {site.station: site.offset for site in self._sites.values() if site.felt}

    def diagnosis(self) -> list[Diagnosis]:
        """Describe each station that is noticeably off, the one most off first."""
        sites = sorted(self._sites.values(), key=lambda each: -abs(each.offset))
        return [
            replace(found, remembered=site.key in self._remembered)
            for site in sites
            for found in self._describe(site)
        ]

    def _describe(self, site: Site) -> list[Diagnosis]:
        texts: dict[str, float | None] = {}
        if abs(offset := site.offset) >= NOTICEABLE + COARSE * site.coarse:
            what = "the part" if site.picking else "the stand"
            text = (
                f"{what} at {site.station} is {'now ' * site.moved}{millimetres(offset)} "
                f"{'higher' if offset > 0 else 'lower'} than modelled"
            )
            # The palm feels the part's top and the stand its bottom, so its height is in both.
            picks = (each.offset for each in self._sites.values() if each.picking and each.felt)
            if site.blind:
                text += ", unless the part was that far off where it was picked"
            elif not site.picking and any(abs(x - offset) < NOTICEABLE < abs(x) for x in picks):
                size = "taller" if offset > 0 else "shorter"
                text += f", unless the part is that much {size} than declared"
            text += "; the position error tells this, which is coarser than efforts" * site.coarse
            texts[text] = offset
        if aside := math.hypot(*site.aside):
            texts[f"the part at {site.station} lies about {millimetres(aside)} aside"] = None
        return [Diagnosis("station", x, station=site.station, offset=m) for x, m in texts.items()]

    def _find(self, visit: Site) -> Site | None:
        near = {}
        for site in self._sites.values():
            if (site.station, site.picking) == (visit.station, visit.picking):
                above, beside = site.apart(np.array(visit.position))
                if (
                    abs(above) < SAME_LEVEL
                    and (visit.grid or beside < NEIGHBOURS)
                    and np.dot(site.up, visit.up) > 0.9
                ):
                    near[beside] = site
        return near[min(near)] if near else None

    def _key(self, visit: Site) -> str:
        x, y, z = vector(np.round(visit.position, 3))
        return f"{'pick from' if visit.picking else 'place on'} {visit.station} at {x} {y} {z}"


def millimetres(metres: float) -> str:
    """Return the size of a length, in words."""
    return f"{1000 * abs(metres):.0f} mm"
