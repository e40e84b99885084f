"""The one store of tracks, of the links between them, and of the keyframe views."""

import operator
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.tracks import Track, merge_tracks


class Link(NamedTuple):
    """The sums over all compared pairs of observations of two tracks."""

    weighted_iou: float = 0.0
    weighted_containment: float = 0.0
    weight: float = 0.0


@dataclass
class TrackStore:
    """Mutable, and written only by `SemanticMapper`, through its association and triangulation."""

    tracks: dict[int, Track] = field(default_factory=dict)
    links: dict[int, dict[int, Link]] = field(default_factory=lambda: defaultdict(dict))
    # For each viewpoint, its first view and its newest.
    views_by_viewpoint: dict[int, tuple[KeyframeView, ...]] = field(default_factory=dict)
    merged_ids: dict[int, int] = field(default_factory=dict)  # surviving id by retired id
    next_id: int = 0
    miss_counts: Counter[int] = field(default_factory=Counter)  # of single-viewpoint tracks

    @property
    def views(self) -> list[KeyframeView]:
        """Every stored view."""
        return [view for views in self.views_by_viewpoint.values() for view in views]

    def allocate_id(self) -> int:
        """Return an id that no track has had."""
        self.next_id += 1
        return self.next_id - 1

    def add_view(self, view: KeyframeView) -> None:
        """Store `view`, replacing an earlier version of it and its viewpoint's newest view."""
        others = [v for v in self.views_by_viewpoint.get(view.viewpoint_id, ()) if v.id != view.id]
        self.views_by_viewpoint[view.viewpoint_id] = (*others[:1], view)

    def add_link(self, first_id: int, second_id: int, link: Link) -> None:
        """Add the sums in `link` to those of the two tracks."""
        total = Link(*map(operator.add, self.links[first_id].get(second_id, Link()), link))
        self.links[first_id][second_id] = self.links[second_id][first_id] = total

    def merge_tracks(self, surviving_id: int, retired_id: int, *, records_id: bool) -> None:
        """Move the track `retired_id` into `surviving_id`; `records_id` adds it to `merged_ids`."""
        tracks = self.tracks
        tracks[surviving_id] = merge_tracks(tracks[surviving_id], tracks[retired_id])
        for other_id, link in self.links[retired_id].items():
            if other_id != surviving_id:
                self.add_link(surviving_id, other_id, link)
        if records_id:
            earlier_ids = [old_id for old_id, id_ in self.merged_ids.items() if id_ == retired_id]
            self.merged_ids |= dict.fromkeys([*earlier_ids, retired_id], surviving_id)
        self.remove_track(retired_id)

    def remove_track(self, track_id: int) -> None:
        """Remove a track and its links."""
        del self.tracks[track_id], self.miss_counts[track_id]
        for other_id in self.links.pop(track_id, ()):
            del self.links[other_id][track_id]

    def copy(self) -> "TrackStore":
        """Return a store that later changes of this one do not affect."""
        links = defaultdict(dict, {id_: dict(links) for id_, links in self.links.items()})
        views, merged_ids = dict(self.views_by_viewpoint), dict(self.merged_ids)
        return TrackStore(
            dict(self.tracks), links, views, merged_ids, self.next_id, self.miss_counts.copy()
        )
