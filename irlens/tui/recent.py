"""The scenes that were seen last, kept so that going back to one is quick."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irlens.dump import Stage
    from irlens.tui.place import Place, Settings
    from irlens.tui.scene import Scene
    from irlens.tui.whole import Whole

_MOST_KEPT = 8


class RecentScenes:
    def __init__(self) -> None:
        self._scenes: dict[tuple[Stage, str | None, Settings], Scene] = {}
        """The one seen longest ago comes first."""

    def at(self, place: Place, settings: Settings) -> Scene | None:
        return self._scenes.get((place.stage, place.computation, settings))

    def whole_of(self, stage: Stage, settings: Settings) -> Whole | None:
        scenes = self._scenes.values()
        return next((scene.whole for scene in scenes if scene.stage is stage and scene.settings == settings), None)

    def keep(self, place: Place, scene: Scene) -> None:
        """When a scene is dropped, the dump drops its results too."""
        key = place.stage, place.computation, scene.settings
        self._scenes.pop(key, None)
        self._scenes[key] = scene
        if len(self._scenes) > _MOST_KEPT:
            del self._scenes[next(iter(self._scenes))]
            scene.dump.keep_only([kept.graph for kept in self._scenes.values()])
