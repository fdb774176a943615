"""Uses a page as a reader would, with the pointer and the keys, in any browser."""

import json
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Union

Point = tuple[float, float]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
OPENED = """new Promise((done, fail) => {
    addEventListener('error', event => fail(event.message));
    const end = Date.now() + 100000;
    const look = () => !document.body.ariaBusy ? done() : Date.now() > end ? fail('not opened') : setTimeout(look, 5);
    look();
})"""


class Browser(ABC):
    """One tab. `problems` collects console messages and exceptions, and `requests` every address asked for."""

    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp()
        self.problems: list[Any] = []
        self.requests: list[str] = []

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    @abstractmethod
    def load(self, address: str) -> None: ...

    @abstractmethod
    def screenshot(self) -> bytes: ...

    @abstractmethod
    def mouse(self, kind: str, place: Point) -> None:
        """`kind` is Moved, Pressed or Released."""

    @abstractmethod
    def key(self, key: str, shift: bool) -> None: ...

    def open(self, path: Union[str, Path], fragment: str = "") -> None:
        """Loads it afresh, and returns once it is painted."""
        self.load("about:blank")
        self.load(Path(path).resolve().as_uri() + fragment)
        self.evaluate(f"{OPENED}.then(() => {PAINTED}).then(() => {PAINTED})")

    def go(self, steps: int) -> None:
        """Back or forward."""
        self.evaluate(f"new Promise(done => {{ addEventListener('popstate', done); history.go({steps}) }})"
                      f".then(() => {PAINTED})")

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        found: list[str] = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                                         ".filter(each => each.checkVisibility()).map(each => each.textContent)")
        return found

    def text(self, selector: str) -> str:
        return "".join(self.texts(selector))

    def rows(self, selector: str = "#rows tr") -> list[list[str]]:
        found: list[list[str]] = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                                               ".map(row => [...row.children].map(cell => cell.textContent))")
        return found

    def options(self, menu: str) -> list[str]:
        found: list[str] = self.evaluate(f"[...document.getElementById({json.dumps(menu)}).options]"
                                         ".map(each => each.text)")
        return found

    def search(self, text: str) -> None:
        """As by pasting."""
        self.evaluate(f"{{ const field = document.getElementById('search'); field.value = {json.dumps(text)};"
                      f"field.dispatchEvent(new Event('input')); {PAINTED} }}")

    def place(self, selector: str, across: float = 0.5, down: float = 8) -> Point:
        """A point in an element: a share of its width, and pixels from its top."""
        box = self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down

    def drag(self, start: Point, end: Point) -> None:
        self.mouse("Pressed", start)
        self.mouse("Released", end)
        self.evaluate(PAINTED)

    def click(self, selector: str, across: float = 0.5, down: float = 8) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{ block: 'nearest' }})")
        place = self.place(selector, across, down)
        self.drag(place, place)

    def press(self, *keys: str, shift: bool = False) -> None:
        for key in keys:
            self.key(key, shift)
        self.evaluate(PAINTED)

    def choose(self, menu: str, label: str) -> None:
        self.evaluate(f"{{ const menu = document.getElementById({json.dumps(menu)});"
                      f"menu.value = [...menu.options].find(each => each.text === {json.dumps(label)}).value;"
                      f"menu.dispatchEvent(new Event('change')); {PAINTED} }}")
