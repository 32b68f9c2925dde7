"""The controls. Users' text reaches the page only as a label or a value, which viser shows as text, or escaped."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import viser

from sceneseg.io.exports import FORMATS
from sceneseg.viewer.canvas import COLORINGS

Field = Any  # a control whose `value` mypy takes for read-only
CLICK_MODES = ("selects", "adds to it (Shift)", "removes from it (Ctrl)")
EVERYTHING = "(everything)"
PLAIN, CHOSEN, CHECKED = (241, 243, 245), (255, 190, 240), (200, 240, 205)
TONES = {"plain": "inherit", "good": "#2b8a3e", "ask": "#c2188f", "bad": "#c92a2a"}
_STEPS = (
    "Click an object, search for one, or choose it from the list.",
    "Shift-click what is missing from it. Ctrl-click what does not belong.",
    "Accept it, or give it the right name. Each edit is kept at once.",
    "Save or download the labels in the Export tab.",
)


def paragraph(text: str, tone: str = "plain", lines: int = 1) -> str:
    style = f"padding:0 .7em .5em;font-size:.85em;overflow-wrap:anywhere;min-height:{1.55 * lines + 0.5}em"
    return f'<div style="{style};color:{TONES[tone]}">{escape(text)}</div>'


def legend(entries: Sequence[tuple[str, Sequence[int]]]) -> str:
    chips = "".join(
        f'<span style="display:inline-block;margin-right:.8em"><span style="color:rgb({r},{g},{b})">&#9632;</span> '
        f"{escape(name)}</span>"
        for name, (r, g, b) in entries
    )
    return f'<div style="padding:0 .7em .5em;font-size:.8em;overflow-wrap:anywhere">{chips}</div>'


class ButtonList:
    """Rows that can be chosen, a page at a time. The buttons are reused, so that the list keeps its scroll."""

    def __init__(self, gui: viser.GuiApi, size: int, choose: Callable[[Any, viser.GuiEvent], Any]) -> None:
        self._rows: list[tuple[str, tuple[int, int, int], Any]] = []
        self._buttons = [gui.add_button("", visible=False) for _ in range(size)]
        self._more, self._start = gui.add_button("", visible=False, color=PLAIN), 0
        for place, button in enumerate(self._buttons):
            button.on_click(self._chooser(place, choose))
        self._more.on_click(lambda _: self.show(self._rows, self._start + size))

    def _chooser(self, place: int, choose: Callable[[Any, viser.GuiEvent], Any]) -> Callable:
        async def chosen(event: viser.GuiEvent) -> None:
            for _, _, value in self._rows[self._start + place :][:1]:
                choose(value, event)

        return chosen

    def show(self, rows: list[tuple[str, tuple[int, int, int], Any]], start: int | None = None) -> None:
        """Each row is a label, a colour and the value that choosing it gives."""
        start = self._start if start is None else start
        self._rows, self._start = rows, start if start < len(rows) else 0
        page = rows[self._start :][: len(self._buttons)]
        for place, button in enumerate(self._buttons):
            if place < len(page):
                button.label, button.color = page[place][:2]
            button.visible = place < len(page)
        self._more.label = f"{self._start + 1} to {self._start + len(page)} of {len(rows)}: show more"
        self._more.visible = len(rows) > len(page)


class Panels:
    """On the right, the work on one object. On the left, the list, the view and the export."""

    def __init__(
        self, gui: viser.GuiApi, heights: tuple[float, float, float], choose: Callable[[Any, viser.GuiEvent], Any]
    ) -> None:
        """`heights` are the height cut's lowest, highest and first value."""
        self.gui = gui
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(320)
        self.status = gui.add_html(paragraph("", lines=2))
        self.progress: Field = gui.add_progress_bar(0, animated=True)
        with gui.add_folder(None, visible=False) as self.work:
            self._add_work(choose)
        side = gui.add_panel()
        with side.add_tab("Objects"):
            self.tally = gui.add_html(paragraph("The objects will be listed here."))
            self.objects = ButtonList(gui, 60, choose)
        with side.add_tab("View"):
            self._add_view(heights)
        with side.add_tab("Export"):
            self._add_export()
        side.dock_left()
        side.set_width(290)

    def _add_work(self, choose: Callable[[Any, viser.GuiEvent], Any]) -> None:
        gui = self.gui
        with gui.add_form(None) as self.search:
            self.query = gui.add_text("Search", "", hint='A word or a sentence, such as "the chair by the window".')
            find = gui.add_button("Find", icon=viser.Icon.SEARCH, color=PLAIN)
        find.on_click(lambda _: self.search.submit())
        self.matches = ButtonList(gui, 4, choose)
        gui.add_divider()
        self.next = gui.add_button("Next unreviewed object", icon=viser.Icon.ARROW_RIGHT, color=PLAIN)
        steps = "".join(f"<li>{step}</li>" for step in _STEPS)
        self.help = gui.add_html(f'<ol style="margin:0;padding:0 .7em .7em 2em;font-size:.85em">{steps}</ol>')
        with gui.add_folder(None, visible=False) as self.selection:
            self.summary = gui.add_html("")
            with gui.add_form(None) as self.naming:
                self.name: Field = gui.add_text("Name", "", hint="Type any name and press Enter.")
            self.accept = gui.add_button("Accept", icon=viser.Icon.CHECK, color="green")
            with gui.add_folder(None) as self._suggested:
                self.suggestions: viser.GuiButtonGroupHandle | None = None
            self.mode: Field = gui.add_dropdown("A click", CLICK_MODES)
            self.actions = gui.add_button_group("Change it", ("Merge", "Split", "Delete"))
        self.history = gui.add_button_group("Edits", ("Undo", "Redo"))
        self.load = gui.add_button(
            "Load the model", visible=False, color=PLAIN, hint="For better clicks, names and search."
        )
        gui.add_divider()

    def _add_view(self, heights: tuple[float, float, float]) -> None:
        gui, (lowest, highest, cut) = self.gui, heights
        self.coloring: Field = gui.add_dropdown("Colour by", COLORINGS)
        self.legend = gui.add_html("")
        self.height = gui.add_slider("Cut above (m)", lowest, highest, 0.05, cut, marks=())
        self.boxes, self.names = gui.add_checkbox("Boxes", False), gui.add_checkbox("Names", True)
        self.only = gui.add_dropdown("Show only", (EVERYTHING,))
        self.hide: Field = gui.add_dropdown("Hide or show", (EVERYTHING,))
        gui.add_divider()
        with gui.add_form(None) as self.vocabulary:
            self.classes = gui.add_text("Vocabulary", "")
            gui.add_html(paragraph("Names between commas, scannet20, scannet200 or default. Your edits stay."))
            apply = gui.add_button("Name again", color=PLAIN)
        apply.on_click(lambda _: self.vocabulary.submit())

    def _add_export(self) -> None:
        gui = self.gui
        self.destination = gui.add_html("")
        self.save = gui.add_button("Save the result", icon=viser.Icon.DEVICE_FLOPPY)
        gui.add_divider()
        self.format = gui.add_dropdown("Format", tuple(FORMATS))
        self.download = gui.add_button("Download", icon=viser.Icon.DOWNLOAD, color=PLAIN)

    def say(self, text: str, tone: str = "plain") -> None:
        self.status.content = paragraph(text, tone, lines=2)

    def suggest(self, names: Sequence[str], choose: Callable) -> None:
        if self.suggestions is not None:
            self.suggestions.remove()
        with self._suggested:
            self.suggestions = self.gui.add_button_group("Or perhaps", names) if names else None
        if self.suggestions is not None:
            self.suggestions.on_click(choose)
